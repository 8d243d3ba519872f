"""The cores that a call may use, and running lists of ops on them."""
