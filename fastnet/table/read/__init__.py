"""The one reader: from a file or a frame to columns, and from their cells to numbers and categories."""
