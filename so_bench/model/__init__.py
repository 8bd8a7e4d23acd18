"""The servo's control law and friction, the MuJoCo plant, and the shadow."""
