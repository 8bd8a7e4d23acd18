# The 7.4 V STS3215 geared 1:191 (C044): the SO-101 leader's shoulder pan and elbow.
# Its model is derived from the data sheet, and has not been compared with any recording.
part: STS3215
model_number: 777
credit: Feetech's data sheet, as its sellers quote it
gear_ratio: 191
rated_v: 7.4
supply_range_v: [4.0, 8.4]
factory_limits_v: [4.0, 8.0]  # assumed to be those of the 1:345
stall_torque_nm: 2.69  # 27.4 kg cm, from a stronger motor than the 1:345's; some sellers say 16
continuous_torque_nm: 0.88
no_load_speed_rad_s: 9.03
stall_current_a: 3.8
max_current_a: 2.0  # assumed to be that of the 1:345
model: sts3215-7v4
model_source: data_sheet
