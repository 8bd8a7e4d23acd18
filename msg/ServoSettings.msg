# The servo settings that shape motion, per joint, as read from the servos.

uint8[] p                        # register 21, unitless
uint8[] i                        # register 23, unitless
uint8[] d                        # register 22, unitless
uint8[] acceleration             # register 41, 100 counts/s^2; 0 selects the maximum
uint8[] max_acceleration         # register 85, 100 counts/s^2
uint8[] acceleration_multiplier  # register 86, unitless
uint16[] goal_velocity           # register 46, counts/s; 0 selects the maximum
uint16[] torque_limit            # register 48, 0.1 % duty
uint8[] dead_band                # register 26, counts
uint8[] startup_force            # register 24, 0.1 % duty
float64 supply                   # V, the median of the latest voltage readings
