# A stretch of a sweep, sent ahead of time. The driver plays one row of `goal` per tick.

std_msgs/Header header   # stamp: when it was sent
string run_id
uint64 first_tick        # sweep tick of the first row; a sweep starts at 0
uint64 total_ticks       # of the whole sweep
string label             # consecutive messages with one label form one segment
float64 cool_before      # s to spend parked with torque off before the first row
bool torque_enabled      # false lets the joints fall (pendulum only)

string[] name
float64[] goal           # rad, one row of len(name) values per tick

# Settings in force during these rows. Any other setting has the servo's own value.
string[] setting_joint
string[] setting_name    # a field of ServoSettings
uint16[] setting_value   # in that field's unit
