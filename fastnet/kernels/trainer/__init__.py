"""The calls of a trainer, which Python and the caller's own compiled code both make."""
