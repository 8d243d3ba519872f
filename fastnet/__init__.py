"""Fast training of fully connected neural networks on a CPU."""
