"""The nodes, one to a module."""
