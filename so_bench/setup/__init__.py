"""`so-bench setup`: from a new rig to a stored one, with its own model and baseline."""
