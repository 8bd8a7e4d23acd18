# What a run is. Latched, and stored in the bag so that the bag explains itself.

std_msgs/Header header  # stamp: the start of the run
string run_id
uint32 format           # the bag format's number
string json             # rig, calibration, settings, model, source, rate and versions
