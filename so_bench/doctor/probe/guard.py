"""The guard, with the few further writes that only a probe needs. The rest is still denied."""

import numpy as np

from so_bench.bus import registers as reg
from so_bench.bus.bus import Bus
from so_bench.bus.registers import Register
from so_bench.control.guard import Guard, RefusedError
from so_bench.control.survey import Survey
from so_bench.rig.rig import Rig

MAX_DUTY_LIMIT = 400  # 0.1 %

_PERIOD_S = 0.1  # lets a whole step through at once, for the servo's own ramp to shape
_GOAL_TRIES = 3


class ProbeGuard(Guard):
    """Guards a rig of one joint, and remembers which of its registers to put back."""

    def __init__(self, bus: Bus, rig: Rig, survey: Survey) -> None:
        super().__init__(bus, rig, survey, _PERIOD_S)
        (self._servo_id,), (self._table,) = self._ids, survey.tables
        self._touched: set[Register] = set()
        found = self.original
        (lowest,), (highest,) = survey.joint_map.min_count, survey.joint_map.max_count
        # Limits and protections may only be tightened.
        self._allowed = {
            reg.TORQUE_LIMIT: (0, MAX_DUTY_LIMIT),
            reg.ACCELERATION: (1, 254),
            reg.GOAL_VELOCITY: (0, 0),
            reg.P_GAIN: (1, 16),
            reg.I_GAIN: (0, 4),
            reg.D_GAIN: (32, 32),
            reg.STARTUP_FORCE: (0, 16),
            reg.INTEGRAL_LIMIT: (0, 1),
            reg.RETURN_DELAY: (0, 250),
            reg.MAX_ACCELERATION: (1, 254),
            reg.MIN_POSITION: (lowest, highest),
            reg.MAX_POSITION: (lowest, highest),
            reg.MAX_VOLTAGE: (0, found(reg.MAX_VOLTAGE)),
            reg.OVERLOAD_THRESHOLD: (1, 1),
            reg.PROTECTIVE_TORQUE: (1, 1),
            reg.PROTECTION_TIME: (1, 50),
        }

    def original(self, register: Register) -> int:
        return register.read_from(self._table)

    def clipped(self, register: Register, value: int) -> int:
        """What the servo makes of that write: it cuts register 41 to register 85."""
        most = self.original(reg.MAX_ACCELERATION) if register == reg.ACCELERATION else 0
        return min(value, most or value)

    def try_setting(self, register: Register, value: int) -> bool:
        """Write a volatile value. False if the servo ignored it."""
        lowest, highest = self._allowed.get(register, (1, 0))
        is_undoing = register in self._allowed and value == self.original(register)
        if not (lowest <= value <= highest or is_undoing):
            raise RefusedError(f"a probe may not set {register.name} to {value}")
        self._lock()  # every time, since a brown-out may have undone it
        self._touched.add(register)
        if not self._write_verified(register, {self._servo_id: value}):
            return True
        if not self._read(register):
            raise RefusedError(f"servo {self._servo_id} stopped answering")
        return False

    def set(self, register: Register, value: int) -> None:
        if not self.try_setting(register, value):
            raise RefusedError(f"servo {self._servo_id} did not take {register.name} = {value}")

    def aim(self, counts: int) -> None:
        """Send a goal through `move`, and see that it arrived."""
        for _ in range(_GOAL_TRIES):
            self.move(self.joint_map.to_radians([counts]))
            sent = int(self.joint_map.to_counts(self.goal)[0])
            if self._read(reg.GOAL_POSITION).get(self._servo_id) == sent:
                return
        raise RefusedError(f"servo {self._servo_id} did not take its goal")

    def release(self) -> None:
        if self.torque_off():
            raise RefusedError(f"servo {self._servo_id} did not confirm that its torque is off")

    def torque_on_without_goal(self) -> None:
        """Allowed only if the goal left in the servo is in range, since it may swing there."""
        stale = self._read(reg.GOAL_POSITION).get(self._servo_id, -1)
        if not self.joint_map.min_count[0] <= stale <= self.joint_map.max_count[0]:
            raise RefusedError(f"servo {self._servo_id} could swing to its stale goal, {stale}")
        self.torque_enabled = np.ones(1, dtype=bool)
        if self._write_verified(reg.TORQUE_ENABLE, {self._servo_id: 1}):
            raise RefusedError(f"servo {self._servo_id} did not take torque")

    def put_back(self) -> list[str]:
        """End limp, with the registers as found. Returns the names of those that may not be.

        The goal stays where the shaft is: writing the old one would drive the servo there.
        """
        self.relieve(self._every)  # on some firmware only a goal clears an overload
        # Register 41 goes last, since 85 clips it.
        pending = sorted(self._touched, key=lambda each: (each == reg.ACCELERATION, each.address))
        if self.torque_off():  # so the low duty limit had better stay
            return [register.name for register in (reg.TORQUE_ENABLE, *pending)]
        if self._write_verified(reg.LOCK, {self._servo_id: 1}):
            return [register.name for register in (reg.LOCK, *pending)]
        originals = {each: self.clipped(each, self.original(each)) for each in (*pending, reg.LOCK)}
        return [
            register.name
            for register, value in originals.items()
            if self._write_verified(register, {self._servo_id: value})
        ]
