# The real rig against its shadow, for one tick of `state`. Errors are real minus shadow.
# Per-joint arrays follow `name`. A value that cannot be computed is NaN.

std_msgs/Header header         # stamp: that of the state
uint64 tick
string run_id
bool gap                       # ticks before this one never arrived
bool last                      # no tick follows in this run

string[] name
float64[] error                # rad, against the free-running shadow
float64[] short_horizon_error  # rad, against a second simulation that is re-seeded often
float64 horizon                # s since that second simulation was re-seeded
float64[] load_error           # duty, -2..2
float64[] current_error        # A
float64[] band_low             # rad, 90 % of a healthy rig's `error` lies between this
float64[] band_high            # rad, and this
float64 tool_tip_error         # m, the length of `tool_tip_offset`
float64[3] tool_tip_offset     # m, in the base frame
bool[] scored                  # `error` counts towards mae_deg
bool[] reseeded                # the shadow took this joint's measured position at this tick

float64[] shadow_position      # rad
float64[] shadow_velocity      # rad/s
float64[] shadow_load          # duty, -1..1
float64[] shadow_current       # A
