"""A rig's servos with their mechanism, supply and faults, on a clock that is passed in."""

import math
import random
from collections.abc import Iterator, Sequence

import numpy as np

from so_bench.arrays import Floats
from so_bench.bus import registers as reg
from so_bench.bus.registers import Phase, Status
from so_bench.rig.encoder import RAD_PER_COUNT
from so_bench.rig.rig import Rig
from so_bench.virtual import power
from so_bench.virtual.fault_kinds import KINDS
from so_bench.virtual.faults import Fault, FaultError, check_faults
from so_bench.virtual.mechanics import Mechanics
from so_bench.virtual.schedule import Schedule, Scheduled
from so_bench.virtual.sensors import Sensors
from so_bench.virtual.servo import Servo
from so_bench.virtual.tampering import tampered_registers
from so_bench.virtual.unit import assemble
from so_bench.virtual.variants import factory_table, readings_from

_UPKEEP_NS = 10_000_000  # supply, heat and protections; the firmware's own timers count in 10 ms
_UPKEEP_S = _UPKEEP_NS / 1e9
_SHORTEST_STEP_NS = 100_000
_SETTLE_NS = 2_000_000_000

Listener = tuple[int, Servo, int]  # a servo, after its joint and before its ID


class VirtualServos(Sequence[Servo]):
    """`servos[k]` is the servo of the rig's k-th joint. The rig is at rest at `now_ns`."""

    def __init__(
        self, rig: Rig, faults: Sequence[Fault] = (), *, seed: int = 0, now_ns: int = 0
    ) -> None:
        check_faults(rig, faults)
        self.rig = rig
        self.now_ns = self._upkeep_ns = now_ns - _SETTLE_NS
        self.schedule = schedule = Schedule(rig, faults)
        begun, _ = schedule.update(self.now_ns)
        self.readings = readings_from(schedule.active("disputed"))
        self.types = power.choose_servo_types(rig, schedule.active("supply"))
        tables = [factory_table(each, self.readings) for each in self.types]
        self._assemblies = assemble(rig, schedule, reg.HOMING_OFFSET.read_from(tables[0]))
        self._servos = [
            Servo(table, assembly.stored, self.readings)
            for table, assembly in zip(tables, self._assemblies, strict=True)
        ]
        noise = random.Random(f"sensors {seed}")
        self.sensors = [Sensors(servo, noise) for servo in self._servos]
        self.supply = power.Supply(min(each.rated_v for each in self.types))
        self._continuous_a = [power.continuous_current(each) for each in self.types]
        self.mechanics = Mechanics(rig, self._assemblies, self.types)
        self._untampered: dict[tuple[Scheduled, int], dict[reg.Register, int]] = {}
        self._upkeep_count = 0
        self._start(begun)
        self.advance(now_ns)

    def __len__(self) -> int:
        return len(self._servos)

    def __getitem__(self, index: int) -> Servo:  # type: ignore[override]
        return self._servos[index]

    def __iter__(self) -> Iterator[Servo]:
        return iter(self._servos)

    @property
    def position_rad(self) -> Floats:
        """Where the joints truly are."""
        return self.mechanics.plant.position

    def register(self, register: reg.Register) -> list[int]:
        """A register of every servo, in joint order, without using the bus."""
        for sensors in self.sensors:
            sensors.sample(())
        return [servo[register] for servo in self._servos]

    def inject(self, fault: Fault) -> None:
        """Add a fault whose `at` counts from now."""
        check_faults(self.rig, [fault])
        if KINDS[fault.kind].timing == "start" or "variant" in fault.values:
            raise FaultError(
                f"fault '{fault}': this fault can only be there from the start; it cannot happen "
                "later"
            )
        self.schedule.add(fault, self.now_ns)
        self.advance(self.now_ns)

    def listeners(self, baud: int | None) -> list[Listener]:
        """The servos that run, at `baud` (None for any), with the data line intact up to them."""
        return [
            (index, servo, own_id)
            for index, servo in enumerate(self._servos)
            if (own_id := servo.id_at(baud)) is not None
            and not (self.schedule.kinds and self._is_cut_off(index))
        ]

    def advance(self, until_ns: int) -> None:
        """Let time pass, acting first on whatever was written since the last call."""
        while True:
            begun, ended = self.schedule.update(self.now_ns)
            if begun or ended:
                self._follow_faults(begun, ended)
            self._hand_over()
            stop_ns = min(until_ns, self._upkeep_ns)
            if stop_ns - self.now_ns >= _SHORTEST_STEP_NS:
                self.mechanics.plant.advance((stop_ns - self.now_ns) / 1e9)
                self.now_ns = stop_ns
                self._measure()
            elif stop_ns == self._upkeep_ns:
                self._upkeep_ns += _UPKEEP_NS
                self._upkeep()
            else:
                return

    def _start(self, faults: list[Scheduled]) -> None:
        angles_rad = [each.start_rad for each in self._assemblies]
        left_on = self.schedule.active("torque_on")
        if left_on and left_on[-1].values["pose"] == "ready":
            angles_rad = [joint.ready_rad for joint in self.rig.joints]
        self.mechanics.start(angles_rad, self.schedule)
        self._follow_faults(faults, [])
        self._measure()
        for index, servo in enumerate(self._servos):
            servo.reset_turns()
            if left_on:
                servo.store({reg.GOAL_POSITION: round(servo.position)})
            for fault in self.schedule.active("multi_turn", index):
                servo.store({reg.PHASE: servo[reg.PHASE] | Phase.MULTI_TURN})
                servo.reset_turns(int(fault.number("turns")))

    def _follow_faults(self, begun: list[Scheduled], ended: list[Scheduled]) -> None:
        for entry in ended:
            for index in entry.joints:
                if original := self._untampered.pop((entry, index), None):
                    self._servos[index].store(original)
        for entry in begun:
            for index in entry.joints:
                self._begin(entry, index)
        self.supply.follow(self.schedule.active("supply"))
        self.mechanics.follow_faults(self.schedule)
        for index, servo in enumerate(self._servos):
            held_up = {"overload": Status.OVERLOAD, "encoder": Status.ENCODER}
            servo.forced_status = sum(
                int(flag) for kind, flag in held_up.items() if self.schedule.active(kind, index)
            )
            servo.settings_changed = True
            self._follow_power(index)

    def _begin(self, entry: Scheduled, index: int) -> None:
        fault, servo = entry.fault, self._servos[index]
        if values := tampered_registers(fault, self.rig, index):
            self._untampered[entry, index] = {register: servo[register] for register in values}
            servo.store(values)
        elif fault.kind == "brownout":
            servo.reboot()
        elif fault.kind == "hot":
            self.sensors[index].temperature_c = fault.number("celsius")
        elif fault.kind == "released":
            self.mechanics.plant.place(np.array([index]), np.radians([fault.number("deg")]))

    def _is_cut_off(self, index: int) -> bool:
        return bool(self.schedule.active("silent", index) or self._chain_breaks(index))

    def _chain_breaks(self, index: int) -> list[Fault]:
        """The breaks between the adapter and this servo. The chain runs in joint order."""
        breaks = []
        for entry in self.schedule.entries("chain"):
            first = entry.joints[0]
            beyond_rad = math.radians(float(entry.fault.values.get("beyond_deg", math.nan)))
            angle_rad = self._assemblies[first].to_angle(self._servos[first].encoder)
            is_slack = angle_rad < beyond_rad if beyond_rad >= 0 else angle_rad > beyond_rad
            if first <= index and not is_slack:
                breaks.append(entry.fault)
        return breaks

    def _follow_power(self, index: int) -> None:
        servo = self._servos[index]
        is_cut_off = self.schedule.kinds and (
            self.schedule.active("no_power", index)
            or any(fault.values["power"] == "lost" for fault in self._chain_breaks(index))
        )
        has_power = self.supply.voltage_v >= power.BROWNOUT_V and not is_cut_off
        if has_power != servo.has_power:
            servo.has_power = has_power
            servo.reboot()
        self.sensors[index].voltage_v = self.supply.voltage_v
        if self.schedule.kinds and (stuck := self.schedule.active("voltage_reading", index)):
            self.sensors[index].voltage_v = stuck[-1].number("volts")

    def _hand_over(self) -> None:
        """Pass changed registers and goals on to the control law."""
        changed, has_new_settings = [], False
        for index, servo in enumerate(self._servos):
            if servo.settings_changed:
                has_new_settings, servo.settings_changed = True, False
            if servo.target_changed:
                changed.append(index)
                servo.target_changed = False
        if has_new_settings:
            self.mechanics.follow_settings(self._servos)
        if changed:
            goals = [self._assemblies[k].to_angle(self._servos[k].target_encoder) for k in changed]
            joints = None if len(changed) == len(self._servos) else np.array(changed)
            self.mechanics.plant.bank.command(np.array(goals), joints)

    def _measure(self) -> None:
        bank = self.mechanics.plant.bank
        controllers = bank.servos[["setpoint", "setpoint_velocity", "duty"]]
        columns = (bank.position.tolist(), controllers.tolist())
        rows = zip(self._servos, self.sensors, self._assemblies, *columns, strict=True)
        for servo, sensors, assembly, angle_rad, (setpoint_rad, ramp_rad_s, duty) in rows:
            # As Assembly.to_encoder, which would be a tenth of a tick's calls.
            zero, direction = assembly.encoder_at_zero, assembly.direction
            servo.encoder = zero + direction * angle_rad / RAD_PER_COUNT
            sensors.setpoint_encoder = zero + direction * setpoint_rad / RAD_PER_COUNT
            sensors.is_ramping = not -1e-6 <= ramp_rad_s <= 1e-6
            sensors.duty = duty * direction

    def _upkeep(self) -> None:
        self._upkeep_count += 1
        drawn_a = 0.0
        for index, winding_a in enumerate(self.mechanics.winding_currents()):
            servo, sensors = self._servos[index], self.sensors[index]
            from_supply_a = max(winding_a * sensors.duty * self._assemblies[index].direction, 0.0)
            drawn_a += from_supply_a
            sees_winding = self.readings["current"] == "winding"
            sensors.current_a = abs(winding_a) if sees_winding else from_supply_a
            share = winding_a / self._continuous_a[index]
            sensors.temperature_c = power.warmed(sensors.temperature_c, share, _UPKEEP_S)
            if self._upkeep_count % 2:
                sensors.update_velocity()
            self._follow_power(index)
            if servo.is_running:
                _protect(servo, sensors)
            elif servo.has_power:
                servo.booting_s -= _UPKEEP_S
                servo.reset_turns()
        self.supply.draw(drawn_a)
        self.mechanics.set_supply(self.supply.voltage_v)
        if self.schedule.kinds and self.mechanics.has_object_to_place(self.schedule):
            self.mechanics.follow_faults(self.schedule)


def _protect(servo: Servo, sensors: Sensors) -> None:
    protection = servo.protection
    before = protection.flags
    protection.watch_load(sensors.duty, servo.encoder, _UPKEEP_S)
    protection.watch_current(sensors.current_a, _UPKEEP_S)
    protection.watch_temperature(sensors.temperature_c, _UPKEEP_S)
    protection.watch_voltage(sensors.voltage_v, _UPKEEP_S)
    if protection.flags != before:
        servo.settings_changed = True
        if protection.flags & ~before & servo[reg.UNLOAD_MASK] & Status.CURRENT:
            servo.switch_torque_off()
