"""What the nodes share, and what starts and ends them."""
