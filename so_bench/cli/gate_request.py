"""What a gate was asked to do."""

import os
from dataclasses import dataclass
from pathlib import Path

from so_bench.bus.source import port_source
from so_bench.errors import BenchError
from so_bench.run_config import Options


@dataclass(frozen=True)
class GateRequest:
    """The command's options. `graph` holds those that it shares with `sweep`."""

    graph: Options
    virtual: bool
    rate_hz: float | None
    bag: Path | None
    supply_v: float | None
    gains: str
    limits: Path | None
    baseline: Path | None
    junit: Path | None
    out: Path | None

    @property
    def source(self) -> str:
        """As far as it is known before anything is opened."""
        if self.graph.port and os.path.exists(self.graph.port):  # noqa: PTH110 (never raises)
            return port_source(self.graph.port)
        return "virtual" if self.virtual else "hardware" if self.graph.port else "recording"


def check_target(request: GateRequest) -> None:
    graph = request.graph
    if request.bag is not None:
        of_a_run = {
            "--port": graph.port,
            "--virtual": request.virtual,
            "--fault": graph.fault,
            "--sweep": graph.sweep,
            "--rate": request.rate_hz,
        }
        if given := [flag for flag, value in of_a_run.items() if value]:
            raise BenchError(f"--bag judges a run that is over; leave out {', '.join(given)}")
    elif not (graph.port or request.virtual):
        raise BenchError("give --port DEV for a real rig, --virtual, or --bag INPUT")
    elif not graph.rig:
        raise BenchError("give --rig: pendulum, so101, so100 or a rig file")
    elif request.supply_v is not None or request.gains:
        raise BenchError("--supply and --gains are for --bag; a run reads them from the servos")
