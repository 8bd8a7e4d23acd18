"""Reads other people's recordings. Each format has one module."""
