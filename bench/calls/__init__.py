"""The races of `python -m bench calls`. Each module lists its own in `RACES`, by the name of fastnet's call."""
