"""The forward pass on the caller's own weights, which are never copied whole and so may change between calls."""
