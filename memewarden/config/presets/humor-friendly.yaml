# Humor-friendly: lets a borderline joke pass, and flags clear hate however funny it is.
# It removes nothing, and misses more hate than balanced.

mode: enforce  # or shadow: show what would happen, touch nothing

# Ids whose posts are not scanned.
exempt:
  channels: []
  roles: []
  users: []

# The first rule that matches decides. An image that could not be scanned is flagged.
rules:
  - name: edgy-joke
    when: {hate: "< 0.88", humor: ">= 0.7"}
    do: []
  - name: hate
    when: {hate: ">= 0.76"}
    do: [flag]
