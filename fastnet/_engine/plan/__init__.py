"""The buffers of a call, and the ops that take a batch through them."""
