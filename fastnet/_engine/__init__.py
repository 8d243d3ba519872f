"""Buffers, plans and threads: the only caller of the kernels. It takes arguments whose shapes were checked."""
