# Something that happened in a run: a sweep segment, a fault, a re-seed.

uint8 INFO=0
uint8 WARNING=1
uint8 ERROR=2

std_msgs/Header header  # stamp: when it happened
uint64 tick             # the tick it belongs to; 0 before the first
string run_id
string node             # who reports it
string kind             # e.g. segment, underrun, reseed, stop
uint8 level
string joint            # empty when it concerns the whole rig
string text             # for people
string data             # for programs: a JSON object whose keys name their units
