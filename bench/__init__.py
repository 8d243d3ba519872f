"""Benchmarks, run from the repository's root. docs/performance.md has the commands and the method."""
