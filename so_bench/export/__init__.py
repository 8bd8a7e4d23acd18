"""Hands a servo model to other tools, one file per format."""
