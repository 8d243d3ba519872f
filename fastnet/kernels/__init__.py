"""The compiled core, private to fastnet. Start reading at `step.py`; docs/architecture.md is the map."""
