"""Bench measurements: what a bag of a measuring sweep says about each joint.

Each `Method` says how its figures are worked out, and what they cannot show.

`benchmarks/measurements.py` checks the methods against the virtual rig's known parameters. That rig
has the motor constants that they assume, so it says nothing about a real servo. Step response, dead
band, stiffness and inertia have also been run on other people's recordings, which have no true
value. Backlash, friction, frequency response, heating, grip and touch have met no real data.
"""
