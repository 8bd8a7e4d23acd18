# The STS3250: 12 V, with a coreless motor and the STS3215's registers.
#
# To add a servo type, copy this file, fill in its data sheet, and give the copy's path as `servo`
# in a rig file. The servo must have the STS series' registers and 12-bit encoder.
# `so-bench check FILE` says what is wrong with the copy.
part: STS3250  # as on its label
model_number: 2825  # register 3
credit: Feetech's data sheet, as Robonine and its sellers quote it
gear_ratio: 345  # motor turns per turn of the shaft
rated_v: 12.0  # the supply at which the data sheet gives the figures below
supply_range_v: [6.0, 12.6]  # the lowest and highest supply that it may run on
stall_torque_nm: 4.9  # 1 kg·cm is 0.098 N·m
continuous_torque_nm: 1.57
no_load_speed_rad_s: 7.87  # 1 rpm is 0.105 rad/s
stall_current_a: 4.2
# A joint that keeps drawing more is stopped.
max_current_a: 3.1  # the same share of the stall current as on the 12 V STS3215
# The fitted model to start from: sts3215-7v4 or sts3215-12v. With data_sheet, it is scaled to the
# speed, torque and gearing above, as a starting point for `so-bench fit`. With fitted, it is not.
model: sts3215-12v
model_source: data_sheet
# Optional, to tell apart types that share a model number:
#   factory_limits_v: [4.0, 14.0]  # a new servo's voltage limits (registers 15 and 14)
#   usual: true  # assume this type when the rig file names none
