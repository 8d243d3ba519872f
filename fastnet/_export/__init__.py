"""`graph` describes a model in no format's terms, and `onnx` and `c` each write that description out."""
