"""Prediction in one compiled call, and on the caller's own weights, which may change between calls."""
