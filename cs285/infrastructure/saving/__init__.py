"""Turning a part into plain data, and writing that to a file."""
