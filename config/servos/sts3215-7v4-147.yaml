# The 7.4 V STS3215 geared 1:147 (C046): the SO-101 leader's wrist and trigger.
# Its model is derived from the data sheet, and has not been compared with any recording.
part: STS3215
model_number: 777
credit: Feetech's data sheet, as its sellers quote it
gear_ratio: 147
rated_v: 7.4
supply_range_v: [4.0, 8.4]
factory_limits_v: [4.0, 8.0]  # assumed to be those of the 1:345
stall_torque_nm: 1.41
continuous_torque_nm: 0.47
no_load_speed_rad_s: 11.14
stall_current_a: 3.3
max_current_a: 2.0  # assumed to be that of the 1:345
model: sts3215-7v4
model_source: data_sheet
