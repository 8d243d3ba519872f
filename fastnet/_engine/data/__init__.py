"""The caller's rows, made ready for the kernels."""
