# The 7.4 V STS3215 geared 1:345 (C001), as in the standard SO-100 and SO-101 follower.
part: STS3215
model_number: 777
usual: true
credit: Feetech's data sheet, and Waveshare's register map
gear_ratio: 345
rated_v: 7.4
supply_range_v: [4.0, 8.4]  # up to a full two-cell battery
factory_limits_v: [4.0, 8.0]
stall_torque_nm: 1.91
continuous_torque_nm: 0.49
no_load_speed_rad_s: 5.45
stall_current_a: 2.5
max_current_a: 2.0  # the firmware drops torque after 2 s above about this
model: sts3215-7v4
model_source: fitted
