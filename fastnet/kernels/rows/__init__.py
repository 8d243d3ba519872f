"""Reading and checking the caller's rows."""
