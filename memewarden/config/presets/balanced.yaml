# Balanced: flags likely hate for a moderator to review, and removes nothing.

mode: enforce  # or shadow: show what would happen, touch nothing

# Ids whose posts are not scanned.
exempt:
  channels: []
  roles: []
  users: []

# The first rule that matches decides. An image that could not be scanned is flagged.
rules:
  - name: hate
    when: {hate: ">= 0.76"}
    do: [flag]
