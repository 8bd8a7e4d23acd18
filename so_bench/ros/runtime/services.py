"""The driver's services. Each returns what became of the request, or raises `RefusedError`."""

from so_bench.control.guard import RefusedError
from so_bench.control.state_machine import StateMachine


def stop(machine: StateMachine) -> str:
    machine.stop()
    return f"{'holding' if machine.has_torque else 'stopped, with torque off'}; {_way_on(machine)}"


def release(machine: StateMachine) -> str:
    machine.release()
    if machine.has_torque:
        raise RefusedError("not every servo confirmed torque off; cut the power to be sure")
    return f"torque is off; {_way_on(machine)}"


def reset(machine: StateMachine) -> str:
    cleared = machine.reset()
    return f"cleared {', '.join(cleared)}" if cleared else "nothing was latched"


def torque(machine: StateMachine, *, enable: bool) -> str:
    if not enable:
        machine.park()
        return "parking; torque goes off at rest" if machine.has_torque else "torque is already off"
    is_at_work = machine.has_torque and not machine.is_idle
    machine.take_torque()
    return "torque is already on" if is_at_work else "taking torque once the rig stands still"


def _way_on(machine: StateMachine) -> str:
    if machine.is_finishing:
        return "the run is ending"
    return "call reset to go on" if machine.playback is None else "call reset to end the sweep"
