"""Small experiments on one unloaded servo, which settle what the public sources dispute.

Each point and its value are named as in the virtual rig's fault `disputed`, where that has one, so
the values make the virtual rig behave like the probed servo. The servo moves 11° at up to 40 %
duty. Lock is set first, so nothing is stored, and every setting is put back however the probe ends.
"""
