"""The nodes, and the one definition of the graph. Nothing else imports ROS."""
