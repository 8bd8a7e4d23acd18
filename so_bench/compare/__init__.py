"""Several models on the same recordings, or several runs of one motion, side by side."""
