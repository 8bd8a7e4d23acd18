"""The Rerun viewer, live or on recordings, and the geometry that rviz shares with it."""
