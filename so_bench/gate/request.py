"""What a gate was asked to do."""

import os
from dataclasses import dataclass
from pathlib import Path

from so_bench.bus.source import port_source
from so_bench.errors import BenchError
from so_bench.reading import Inputs, ModelLike, RigOptions
from so_bench.recording.case import DriverOptions
from so_bench.run_config import Options


@dataclass(frozen=True)
class GateRequest:
    """The gate's options. `run` holds those that it shares with `sweep`."""

    run: Options
    rig_options: RigOptions
    model: ModelLike
    bag: Inputs | None
    virtual: bool
    rate_hz: float | None
    limits: Path | None
    baseline: Path | None
    junit: Path | None
    out: Path | None

    @property
    def source(self) -> str:
        """As far as it is known before anything is opened."""
        if self.run.port and os.path.exists(self.run.port):  # noqa: PTH110 (never raises)
            return port_source(self.run.port)
        return "virtual" if self.virtual else "hardware" if self.run.port else "recording"


def check_target(request: GateRequest) -> None:
    run = request.run
    if request.bag is not None:
        of_a_run = {
            "--port": run.port,
            "--virtual": request.virtual,
            "--fault": run.fault,
            "--sweep": run.sweep,
            "--rate": request.rate_hz,
        }
        if given := [flag for flag, value in of_a_run.items() if value]:
            raise BenchError(f"--bag judges a run that is over; leave out {', '.join(given)}")
    elif not (run.port or request.virtual):
        raise BenchError("give --port DEV for a real rig, --virtual, or --bag INPUT")
    elif not run.rig:
        raise BenchError("give --rig: pendulum, so101, so100, a stored name or a rig file")
    elif request.rig_options.supply is not None or request.rig_options.gains:
        raise BenchError("--supply and --gains are for --bag; a run reads them from the servos")
    elif request.rig_options.arm:
        raise BenchError("--arm is for --bag; a run tests the arm on --port")
    elif any(DriverOptions.of(request.rig_options)):
        raise BenchError("--states, --commands, --acceleration and --speed are for --bag")
