"""Gates over time: each signal against its limit, and those that drift towards one."""
