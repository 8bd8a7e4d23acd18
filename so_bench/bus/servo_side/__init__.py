"""What it takes to stand in for servos: a port that clients can open, and a parser of requests.

The virtual rig and the tap both use it. It shares no framing code with the host's side of the bus,
so that one mistake cannot be made on both sides and go unnoticed.
"""
