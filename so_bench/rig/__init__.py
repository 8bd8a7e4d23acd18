"""What stands on the bench: its links, its servos, and how their counts become angles."""
