# One tick of the driver: what went to the servos and what they answered.
# Per-joint arrays follow `name`. A reading that was lost is NaN, with `valid` false.

std_msgs/Header header     # stamp: the read
uint64 tick                # 0, 1, 2, ... without gaps
string run_id
string source              # hardware, relayed, virtual or recording
string phase               # what the driver is doing, e.g. resting, unfolding, sweeping, parking
int64 sweep_tick           # the sweep's own tick that `goal` came from; -1 outside a sweep
float64 lateness           # s, from the tick's deadline to the start of its read
bool late                  # lateness is over half a period
bool last                  # no tick follows in this run

string[] name
float64[] goal             # rad, as it went on the wire: clamped and quantised
bool[] torque_enabled
float64[] position         # rad
float64[] velocity         # rad/s
float64[] load             # duty, -1..1, positive towards positive angles
float64[] current          # A, magnitude
float64[] voltage          # V
float64[] temperature      # degrees Celsius
float64[] setpoint         # rad, the servo's own ramped target (register 67)
uint8[] status             # error bits (register 65)
bool[] valid
bool[] contact             # the joint leans on a stop, the table or an object

ServoSettings settings     # in force at the read
RegisterWrite[] writes     # every write since the previous read, oldest first
