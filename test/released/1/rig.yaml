format: 1
kind: pendulum
pendulum: {mass_kg: 0.4, length_m: 0.1, arm_mass_kg: 0.036, zero_count: 2017}
