# LGBTQ+ safe space: flags doubtful images that oppose the LGBTQ+ movement, as well as likely hate.
# It removes nothing, and a stance alone is never enough.

mode: enforce  # or shadow: show what would happen, touch nothing

# Ids whose posts are not scanned.
exempt:
  channels: []
  roles: []
  users: []

# The first rule that matches decides. An image that could not be scanned is flagged.
rules:
  - name: anti-lgbtq
    when: {hate: ">= 0.5", stance: [oppose]}
    do: [flag]
  - name: hate
    when: {hate: ">= 0.76"}
    do: [flag]
