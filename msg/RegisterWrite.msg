# One write on the bus, to one register of one or more servos.

builtin_interfaces/Time stamp  # when it was sent
uint8 address                  # in the servo's control table
string[] name                  # the joints written to
float64[] value                # rad for the goal (address 42), else the register's own unit
