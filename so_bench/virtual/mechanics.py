"""The virtual unit's links, gears and motors: a `Plant` with its own parameters and faults."""

import math
from collections.abc import Sequence

import numpy as np

from so_bench.bus import registers as reg
from so_bench.bus.registers import MAX_DUTY, Phase
from so_bench.bus.servo_type import ServoType
from so_bench.model.bank import BACKLASH_SUFFIX
from so_bench.model.parameters import ServoParameters, model_of_types
from so_bench.model.plant import Plant
from so_bench.rig.joint_map import RAD_PER_COUNT
from so_bench.rig.mjcf import PAYLOAD_BODY
from so_bench.rig.rig import Rig
from so_bench.state import Settings
from so_bench.virtual.schedule import Schedule, Scheduled
from so_bench.virtual.sensors import VELOCITY_STEP
from so_bench.virtual.servo import PWM_MODE, SPEED_MODE, Servo
from so_bench.virtual.unit import Assembly

_FEATHER_KG = 1e-6  # keeps a payload's body in the model, so that one can be added later
_FAR_RAD = 1e6
_STOP_MARGIN_RAD = 1.5 * RAD_PER_COUNT  # calibrating by hand presses a little into each stop
_JAM_RAD = 1e-4
_LONGEST_FALL_S = 60


class Mechanics:
    """Angles are in rad and follow `rig.joint_names`."""

    def __init__(
        self, rig: Rig, assemblies: Sequence[Assembly], types: Sequence[ServoType]
    ) -> None:
        self._rig, self._assemblies = rig, assemblies
        model = model_of_types(rig, types).model_copy(update={"law": "firmware"})
        self._nominal = [model.for_joint(name) for name in rig.joint_names]
        self.plant = Plant(
            rig.model_copy(update={"payload_kg": rig.payload_kg + _FEATHER_KG}),
            model,
            backlash_rad=np.radians([each.deviation.backlash_deg for each in assemblies]),
            stops_rad=np.array([each.travel_rad for each in assemblies]),
            table=rig.table_height_m is not None,
            rest_rad=np.array([each.start_rad for each in assemblies])
            if rig.parking == "fold"
            else None,
        )
        for name, assembly in zip(rig.joint_names, assemblies, strict=True):
            link = self.plant.model.joint(name).bodyid[0]
            self.plant.model.body_mass[link] *= assembly.deviation.link_mass
            self.plant.model.body_inertia[link] *= assembly.deviation.link_mass
        self._records = self.plant.bank.servos
        self._stall_nm_per_v = np.array(list(map(_stall_nm_per_v, types, self._nominal)))
        self._amps_per_v = [each.stall_current_a / (each.rated_v * MAX_DUTY) for each in types]
        self._polarity = np.ones(len(assemblies))
        self._torque_share = np.ones(len(assemblies))
        self._supply_v = min(each.rated_v for each in types)
        self._slip_rad = np.zeros(len(assemblies))
        self._obstacles: dict[tuple[Scheduled, int], tuple[float, float]] = {}

    def start(self, angles_rad: Sequence[float], schedule: Schedule) -> None:
        """Put the joints at rest at `angles_rad`, or at the nearest stop."""
        self.plant.start_at(np.array(angles_rad))
        self.follow_faults(schedule)
        stops = np.array([self.plant.model.joint(name).range for name in self._rig.joint_names])
        self.plant.start_at(np.clip(angles_rad, stops[:, 0], stops[:, 1]))
        if self._rig.kind == "custom" and not schedule.active("torque_on"):
            self._let_fall()

    def _let_fall(self) -> None:
        """A custom rig's rest pose may be a guess, from which it sinks for many seconds."""
        for _ in range(_LONGEST_FALL_S):
            before_rad = self.plant.position.copy()
            self.plant.advance(1.0)
            if np.abs(self.plant.position - before_rad).max() < RAD_PER_COUNT:
                return

    def follow_faults(self, schedule: Schedule) -> None:
        model = self.plant.model
        added_kg = sum(fault.number("kg") for fault in schedule.active("payload"))
        model.body(PAYLOAD_BODY).mass = self._rig.payload_kg + _FEATHER_KG + added_kg
        self._follow_slips(schedule)
        self._place_obstacles(schedule)
        parameters = []
        for index, name in enumerate(self._rig.joint_names):
            deviation, nominal = self._assemblies[index].deviation, self._nominal[index]
            wear = math.prod(fault.number("scale") for fault in schedule.active("friction", index))
            gain = {"error_gain_ratio": nominal.error_gain_ratio * deviation.gain}
            own = nominal.with_friction_scaled(deviation.friction * wear)
            parameters.append(own.model_copy(update=gain))
            plays_deg = [fault.number("deg") for fault in schedule.active("backlash", index)]
            play_deg = plays_deg[-1] if plays_deg else deviation.backlash_deg
            half_play_rad = max(math.radians(play_deg) / 2, 1e-6)
            model.joint(name + BACKLASH_SUFFIX).range = (-half_play_rad, half_play_rad)
            model.joint(name).range = self._stops(index, half_play_rad)
        self.plant.bank.set_parameters(parameters)
        self.set_supply(self._supply_v)

    def follow_settings(self, servos: Sequence[Servo]) -> None:
        """Hand the registers to the control law."""
        columns = zip(*map(_settings, servos), strict=True)
        self.plant.bank.set_settings(Settings(*(sum(column, ()) for column in columns)))
        for index, servo in enumerate(servos):
            record = self._records[index]
            record["speed_limit"] = _speed_limit(servo) * RAD_PER_COUNT
            # The firmware counts in loop ticks, so a faster loop weakens D and strengthens I.
            pace = float(servo.readings["loop_hz"]) / 1000
            record["d"] /= pace
            record["i"] *= pace
            if servo[reg.MODE] == PWM_MODE:  # the start-up force alone saturates the duty limit
                record["startup_duty"], record["acceleration"], record["dead_band"] = 1, math.inf, 0
                if not math.isnan(servo.target_encoder):
                    record["setpoint"] = self._assemblies[index].to_angle(servo.target_encoder)
            phase = servo[reg.PHASE]
            is_crossed = bool(phase & Phase.MOTOR_REVERSED) != bool(phase & Phase.ENCODER_REVERSED)
            self._polarity[index] = -1 if is_crossed else 1
            # At zero duty the shorted winding still brakes, so there is nothing to cap.
            self._torque_share[index] = min(record["duty_limit"] / MAX_DUTY, 1) or 1
        self.set_supply(self._supply_v)

    def set_supply(self, volts: float) -> None:
        self._supply_v = volts
        self._records["supply"] = volts * self._polarity
        self._records["max_torque"] = self._stall_nm_per_v * volts * self._torque_share

    def winding_currents(self) -> list[float]:
        """In A, signed like the torque, from the data sheet's stall current."""
        currents_a, drives = [], self._records[["goal", "duty", "supply", "kt"]].tolist()
        rows = zip(drives, self.plant.velocity.tolist(), self._amps_per_v, strict=True)
        for (goal, duty, supply_v, kt), speed, amps_per_v in rows:
            net_v = min(max(duty, -MAX_DUTY), MAX_DUTY) * supply_v - kt * speed
            currents_a.append(0.0 if math.isnan(goal) else net_v * amps_per_v)
        return currents_a

    def _stops(self, index: int, half_play_rad: float) -> tuple[float, float]:
        """The gear's range, such that the link behind the play goes as far as its travel."""
        lower, upper = self._assemblies[index].travel_rad
        inset = half_play_rad + _STOP_MARGIN_RAD
        lower, upper = max(lower + inset, -_FAR_RAD), min(upper - inset, _FAR_RAD)
        for (_, joint), (low, high) in self._obstacles.items():
            if joint == index:
                lower, upper = max(lower, low), min(upper, high)
        return lower, max(upper, lower + _JAM_RAD)

    def _follow_slips(self, schedule: Schedule) -> None:
        """The link turns back on its shaft. The encoder, and so the controller, notice nothing."""
        for index, assembly in enumerate(self._assemblies):
            slip_rad = math.radians(sum(f.number("deg") for f in schedule.active("slip", index)))
            if turn_rad := slip_rad - self._slip_rad[index]:
                self._slip_rad[index] = slip_rad
                assembly.encoder_at_zero = assembly.to_encoder(turn_rad)
                self.plant.data.qpos[self.plant.bank.qpos_index[index]] -= turn_rad
                for field in ("goal", "setpoint", "queue_goal"):
                    self._records[field][index] -= turn_rad

    def _place_obstacles(self, schedule: Schedule) -> None:
        """An obstacle keeps a joint on whichever side of it the joint was when it appeared."""
        gear_rad = self.plant.data.qpos[self.plant.bank.qpos_index]
        known, self._obstacles = self._obstacles, {}
        for entry in schedule.entries("blocked") + schedule.entries("object"):
            for index in entry.joints:
                now_rad = float(gear_rad[index])
                if (entry, index) in known:
                    room = known[entry, index]
                elif "deg" not in entry.fault.values:
                    room = (now_rad - _JAM_RAD, now_rad + _JAM_RAD)
                elif now_rad >= (obstacle_rad := math.radians(entry.fault.number("deg"))):
                    room = (obstacle_rad, math.inf)
                elif entry.fault.kind == "blocked":
                    room = (-math.inf, obstacle_rad)
                else:  # an object waits until the jaw has opened wide enough to take it
                    continue
                self._obstacles[entry, index] = room

    def has_object_to_place(self, schedule: Schedule) -> bool:
        return any(
            (entry, index) not in self._obstacles
            and self.plant.data.qpos[self.plant.bank.qpos_index[index]]
            >= math.radians(entry.fault.number("deg"))
            for entry in schedule.entries("object")
            for index in entry.joints
        )


def _stall_nm_per_v(servo: ServoType, nominal: ServoParameters) -> float:
    """The motor's torque that, after the gears' friction, just lifts the data sheet's load.

    BAM's constants fit the motion but imply far too strong a stall, so the motor is capped here.
    """
    lifting_nm = (
        servo.stall_torque_nm * (1 + nominal.load_friction_external) + nominal.friction_base
    )
    return lifting_nm / (1 - nominal.load_friction_motor) / servo.rated_v


def _settings(servo: Servo) -> Settings:
    """One servo's column of `Settings`."""
    startup_force = servo[reg.STARTUP_FORCE]
    if servo.readings["startup_force"] == "word":
        startup_force += servo[reg.INTEGRAL_LIMIT] << 8
    return Settings(
        p=(servo[reg.P_GAIN],),
        i=(servo[reg.I_GAIN],),
        d=(servo[reg.D_GAIN],),
        acceleration=(servo.ramp,),
        max_acceleration=(servo.ramp,),
        acceleration_multiplier=(1,),
        goal_velocity=(servo[reg.GOAL_VELOCITY],),
        torque_limit=(servo.duty_limit,),
        dead_band=(max(servo[reg.DEAD_BAND_CW], servo[reg.DEAD_BAND_CCW]),),
        startup_force=(startup_force,),
    )


def _speed_limit(servo: Servo) -> float:
    """Of the setpoint, in counts/s."""
    phase = servo[reg.PHASE]
    highest = servo[reg.MAX_VELOCITY] * VELOCITY_STEP or math.inf
    asked = abs(servo[reg.GOAL_VELOCITY]) * (1 if phase & Phase.FINE_VELOCITY else VELOCITY_STEP)
    if asked:
        return min(max(asked, VELOCITY_STEP), highest)
    is_stop = servo[reg.MODE] == SPEED_MODE or not phase & Phase.ZERO_VELOCITY_IS_MAXIMUM
    return 0.0 if is_stop else highest
