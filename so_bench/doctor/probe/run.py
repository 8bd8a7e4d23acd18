"""Runs the experiments, and leaves the servo as it was found however they end."""

import functools
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

from so_bench.bus import registers as reg
from so_bench.bus.port import Port, PortError
from so_bench.bus.timing import listen
from so_bench.doctor.examine import Examination
from so_bench.doctor.probe import motion, protections, protocol
from so_bench.doctor.probe.shaft import Reading, Sample, Shaft
from so_bench.errors import BenchError
from so_bench.inspection.found_servo import FoundServo, fault_names
from so_bench.interrupts import deferred_interrupts
from so_bench.notes import Progress, no_progress

Experiment = Callable[[Shaft], Iterable[Reading]]


@dataclass
class ProbeResult:
    """What a probe found, and how it left the servo."""

    servo: FoundServo
    readings: list[Reading] = field(default_factory=list)
    traces: dict[str, list[Sample]] = field(default_factory=dict)  # by experiment
    stopped_by: str | None = None
    not_restored: list[str] = field(default_factory=list)  # register names
    faults_left: list[str] = field(default_factory=list)


def run_probe(
    port: Port, found: Examination, servo: FoundServo, progress: Progress = no_progress
) -> ProbeResult:
    """Raises only before the first write. Later trouble is in the result."""
    experiments: dict[str, Experiment] = {
        "registers": functools.partial(protocol.as_found, found),
        "shared wire": functools.partial(protocol.shared_wire, found),
        "step": motion.step,
        "kicks": motion.duty_pulses,
        "torque on": motion.torque_on,
        "startup force": motion.startup_force,
        "loop rate": motion.loop_rate,
        "writable areas": protocol.writable_areas,
        "return delay": protocol.return_delay,
        "voltage fault": protections.voltage_fault,
        "angle bit": protections.angle_bit,
        "overload": protections.overload,
    }
    probe = ProbeResult(servo)
    with deferred_interrupts() as is_interrupted:
        shaft = Shaft(port, servo, is_interrupted)
        try:
            shaft.prepare()
            for done, (name, experiment) in enumerate(experiments.items()):
                progress(f"Probing: {name}", done / len(experiments))
                shaft.samples = probe.traces[name] = []
                probe.readings.extend(experiment(shaft))
        except BenchError as error:
            probe.stopped_by = str(error)
        finally:
            _put_back(shaft, probe)
    return probe


def _put_back(shaft: Shaft, probe: ProbeResult) -> None:
    try:
        listen(shaft.port)  # a reply still on its way would garble a write
        probe.not_restored = shaft.guard.put_back()
        listen(shaft.port)  # flags follow the restored limits a little later
        status = shaft.bus.read_register([probe.servo.servo_id], reg.STATUS)
        probe.faults_left = fault_names(status.get(probe.servo.servo_id, 0))
    except PortError as error:
        probe.stopped_by = probe.stopped_by or str(error)
        probe.not_restored = [reg.TORQUE_ENABLE.name, "any other"]
