"""Kernels for small networks, with a vector's lanes across rows, so that a narrow layer wastes none.

A *strip* is a few vectors' worth of rows, and a *block* is as many strips as stay in L1 on their way through the
network. A block's matrix has a row for each strip, in which each unit's values lie side by side. A short strip is
filled up with copies of the last example, whose deltas are zero.
"""
