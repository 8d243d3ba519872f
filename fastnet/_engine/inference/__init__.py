"""Outputs and their slopes."""
