# The 12 V STS3215 geared 1:345 (C018).
part: STS3215
model_number: 777
usual: true
credit: Feetech's data sheet, and the registers of two new servos (commanderfun/STS3215)
gear_ratio: 345
rated_v: 12.0
supply_range_v: [4.0, 14.0]
factory_limits_v: [4.0, 14.0]
stall_torque_nm: 2.94
continuous_torque_nm: 0.98
no_load_speed_rad_s: 4.72
stall_current_a: 2.7
max_current_a: 2.0  # the firmware drops torque after 2 s above about this
model: sts3215-12v
model_source: fitted
