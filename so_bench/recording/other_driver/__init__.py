"""Another ROS driver's messages as our `State`, for its bags and its live topics alike."""
