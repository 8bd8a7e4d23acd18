# The STS3250: 12 V, with a coreless motor and the STS3215's registers.
part: STS3250
model_number: 2825
credit: Feetech's data sheet, as Robonine and its sellers quote it
gear_ratio: 345
rated_v: 12.0
supply_range_v: [6.0, 12.6]
stall_torque_nm: 4.9
continuous_torque_nm: 1.57
no_load_speed_rad_s: 7.87
stall_current_a: 4.2
max_current_a: 3.1  # the same share of the stall current as on the 12 V STS3215
model: sts3215-12v
model_source: data_sheet
