"""`simulate`: what a rig would do with goals that it has not been given yet."""
