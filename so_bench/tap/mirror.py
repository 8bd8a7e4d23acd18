"""A copy of each servo's registers, kept by the client's writes and corrected by reading back."""

from collections.abc import Sequence

from so_bench.bus import registers as reg
from so_bench.bus.registers import Register
from so_bench.bus.servo_side.request_parser import Instruction, Request
from so_bench.control.survey import settings_in
from so_bench.state import Settings
from so_bench.tap.read_queue import addressed, written
from so_bench.tap.records import Table

# The registers that decide which angle a count stands for, and whether it can be scored.
_CALIBRATION = (reg.MODEL, reg.HOMING_OFFSET, reg.MIN_POSITION, reg.MAX_POSITION, reg.PHASE)
_RECENTRE = 128  # as a value of TORQUE_ENABLE
_RECALIBRATING = (
    *(Instruction.RESTORE, Instruction.REBOOT),
    *(Instruction.RESET_TURNS, Instruction.RECENTRE),
)
_OWNERS = {  # the register that each writable address belongs to
    address: register
    for register in reg.REGISTERS.values()
    if not reg.PRESENT_POSITION.address <= register.address <= reg.PRESENT_CURRENT.address
    for address in range(register.address, register.address + register.size)
}


class Mirror:
    """What the servos' registers are taken to hold. Lists are per joint.

    Attributes:
        goal_counts: where each servo aims: within its limits, and where it stood if it took
            torque without a goal.
        unconfirmed: the joints whose calibration the client changed, until they are read back.
    """

    def __init__(self, ids: Sequence[int], tables: Sequence[bytes]) -> None:
        self._ids = list(ids)
        self._tables = [bytearray(table) for table in tables]
        self._held: dict[int, tuple[int, bytes]] = {}
        self.position_counts = list(self.column(reg.PRESENT_POSITION))
        self.goal_counts = [self._aim(k) for k in range(len(ids))]
        self.unconfirmed: set[int] = set()

    def column(self, register: Register) -> tuple[int, ...]:
        return tuple(register.read_from(table) for table in self._tables)

    @property
    def tables(self) -> tuple[bytes, ...]:
        return tuple(map(bytes, self._tables))

    @property
    def settings(self) -> Settings:
        return settings_in(self.tables)

    @property
    def calibration(self) -> tuple[tuple[int, ...], ...]:
        return tuple(map(self.column, _CALIBRATION))

    def obey(self, request: Request) -> list[tuple[Register, dict[int, int]]]:
        """Change the copy as the servos will. Returns each register written, and its values."""
        instruction, index = request.instruction, self._ids.index
        writes = {index(each): write for each, write in written(request, self._ids).items()}
        if instruction == Instruction.HELD_WRITE:
            self._held |= writes
            return []
        joints = [index(each) for each in addressed(request, self._ids)]
        if instruction == Instruction.ACTION:
            writes = {k: self._held.pop(k) for k in joints if k in self._held}
        elif instruction in _RECALIBRATING:
            self.unconfirmed.update(joints)
        changes: dict[Register, dict[int, int]] = {}  # the values by joint index
        for k, (address, data) in sorted(writes.items()):
            for register, value in self._write(k, address, data).items():
                changes.setdefault(register, {})[k] = value
        return sorted(changes.items(), key=lambda change: change[0].address)

    def confirm(self, table: Table) -> None:
        k = self._ids.index(table.servo_id)
        had_torque = self._has_torque(k)
        self._tables[k][table.start :] = table.data
        self.unconfirmed.discard(k)
        if self._has_torque(k) and not had_torque:
            self.goal_counts[k] = self._aim(k)

    def _write(self, k: int, address: int, data: bytes) -> dict[Register, int]:
        table, before = self._tables[k], bytes(self._tables[k])
        places = [place for place in range(address, address + len(data)) if place in _OWNERS]
        for place in places:
            table[place] = data[place - address]
        if reg.ACCELERATION.address in places:
            table[reg.ACCELERATION.address] = self.settings.clipped().acceleration[k]
        values = {_OWNERS[place]: _OWNERS[place].read_from(table) for place in places}
        changed = {each for each, value in values.items() if value != each.read_from(before)}
        torque = reg.TORQUE_ENABLE.address
        if table[torque] == _RECENTRE or changed.intersection(_CALIBRATION):
            self.unconfirmed.add(k)
        if table[torque] == _RECENTRE or reg.MODE in changed:
            table[torque] = 0
        if reg.MODE in changed:
            for each in (reg.ACCELERATION, reg.GOAL_VELOCITY):
                table[each.address : each.address + each.size] = each.encode(0)
        if reg.GOAL_POSITION in values:
            table[torque] = 1
            goal = values[reg.GOAL_POSITION]
            lowest, highest = reg.MIN_POSITION.read_from(table), reg.MAX_POSITION.read_from(table)
            if lowest or highest:
                goal = min(max(goal, lowest), highest)
            self.goal_counts[k] = values[reg.GOAL_POSITION] = goal
        elif self._has_torque(k) and before[torque] != 1:
            self.goal_counts[k] = self.position_counts[k]
        return values

    def _has_torque(self, k: int) -> bool:
        return self._tables[k][reg.TORQUE_ENABLE.address] == 1

    def _aim(self, k: int) -> int:
        """Where the servo aims. Its goal register may be stale: torque can come on without one."""
        register = reg.SETPOINT if self._has_torque(k) else reg.PRESENT_POSITION
        return register.read_from(self._tables[k])
