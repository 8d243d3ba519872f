"""From a model's nodes to programs: `passes.py` walks them, on the buffers and kernels of a `lowering.py`."""
