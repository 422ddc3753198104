"""All compiled code. A kernel checks no index, so its caller must check what it is given."""
