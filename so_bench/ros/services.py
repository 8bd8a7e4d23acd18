"""The driver's services. Each returns what became of the request, or raises `RefusedError`."""

from so_bench.control.guard import RefusedError
from so_bench.control.pilot import Pilot


def stop(pilot: Pilot) -> str:
    pilot.stop()
    return f"{'holding' if pilot.has_torque else 'stopped, with torque off'}; {_way_on(pilot)}"


def release(pilot: Pilot) -> str:
    pilot.release()
    if pilot.has_torque:
        raise RefusedError("not every servo confirmed torque off; cut the power to be sure")
    return f"torque is off; {_way_on(pilot)}"


def reset(pilot: Pilot) -> str:
    cleared = pilot.reset()
    return f"cleared {', '.join(cleared)}" if cleared else "nothing was latched"


def torque(pilot: Pilot, *, enable: bool) -> str:
    if not enable:
        pilot.park()
        return "parking; torque goes off at rest" if pilot.has_torque else "torque is already off"
    is_at_work = pilot.has_torque and not pilot.is_idle
    pilot.take_torque()
    return "torque is already on" if is_at_work else "taking torque once the rig stands still"


def _way_on(pilot: Pilot) -> str:
    if pilot.is_finishing:
        return "the run is ending"
    return "call reset to go on" if pilot.playback is None else "call reset to end the sweep"
