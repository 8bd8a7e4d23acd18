"""Reads and writes our bags, without ROS."""
