"""Findings on the port, on which servos answer, and on the bus's losses and latency."""

from collections.abc import Iterator

from so_bench.bus.port import PortBusyError, PortError, PortLostError, PortPermissionError
from so_bench.doctor.quality import Quality
from so_bench.doctor.scan import Scan
from so_bench.inspection.findings import WHOLE, Finding, Subject
from so_bench.rig.rig import Rig

_SLOW_LATENCY_MS = 6.0  # healthy adapters take 1-3 ms, and a 100 Hz tick has 10
_SLOW_TIMER_MS = 4
_NOTABLE_LOSS = 0.01
_FAILING_LOSS = 0.1
_ERROR_KINDS = {
    PortBusyError: "port_busy",
    PortPermissionError: "no_permission",
    PortLostError: "port_lost",
}


def port_finding(error: PortError) -> Finding:
    problem = str(error).partition(". ")[0]  # the rest is a remedy, and a finding has its own
    return WHOLE.finding(_ERROR_KINDS.get(type(error), "no_port"), problem)


def subject_of(servo_id: int, rig: Rig | None) -> Subject:
    joints = {joint.servo_id: joint.name for joint in rig.joints} if rig else {}
    return Subject(servo_id, joints.get(servo_id))


def check_scan(scan: Scan, rig: Rig | None, baud: int) -> Iterator[Finding]:
    """`baud` is the rate at which the servos should be."""
    heard = scan.heard
    if not heard:
        if scan.has_late_replies:
            text = "servos answer, but too late to be used"
            yield WHOLE.finding("slow_latency_timer", text, fails=True)
        else:
            yield WHOLE.finding(
                "no_power", "the port opens, but no servo answers at any ID or baud rate"
            )
        return
    for servo_id, rate in heard.items():
        if rate != baud:
            servo = subject_of(servo_id, rig)
            yield servo.finding("other_baud", f"{servo} answers at {rate} baud, not {baud}")

    chain = [subject_of(joint.servo_id, rig) for joint in rig.joints] if rig else []
    absent = [servo for servo in chain if servo.servo_id not in heard]
    unheard = f", and there is no answer from {_listed(absent)}" if absent else ""
    for servo_id in scan.garbled:
        text = f"replies from ID {servo_id} are garbled, as when several servos share it{unheard}"
        yield subject_of(servo_id, rig).finding("duplicate_id", text)
    known = [servo.servo_id for servo in chain]
    known += rig.calibration.other_servos.values() if rig and rig.calibration else ()
    unexpected = [each for each in scan.answering if rig and each not in known]
    for servo_id in unexpected:
        text = f"servo {servo_id} is not part of the rig{unheard}"
        yield Subject(servo_id).finding("unexpected_id", text, fails=bool(absent))
    if not scan.garbled and len(absent) > len(unexpected):
        yield from _check_absent(chain, absent)


def _check_absent(chain: list[Subject], absent: list[Subject]) -> Iterator[Finding]:
    """Each servo passes the wire on to the next, so a break silences all that follow it."""
    reached = len(chain)
    while reached and chain[reached - 1] in absent:
        reached -= 1
    beyond = chain[reached:] if 0 < reached < len(chain) - 1 else []
    for servo in absent:
        if servo not in beyond:
            is_passed = chain.index(servo) < reached
            why = (
                ", though the servos after it in the chain do"
                if is_passed
                else "; its cable may be loose"
            )
            yield servo.finding("missing_servo", f"{servo} does not answer{why}")
    if beyond:
        yield beyond[0].finding(
            "broken_chain",
            f"the chain is broken between {chain[reached - 1]} and {beyond[0]}: none of the "
            f"last {len(beyond)} servos answers",
        )


def check_quality(quality: Quality, timer_ms: int | None, rig: Rig | None) -> Iterator[Finding]:
    for servo_id, lost in quality.lost.items():
        # One loss in a short count is luck rather than a rate.
        if lost > 1 and lost >= _NOTABLE_LOSS * quality.reads:
            servo = subject_of(servo_id, rig)
            text = f"{servo} lost {lost} of {quality.reads} replies"
            yield servo.finding("lossy_bus", text, fails=lost >= _FAILING_LOSS * quality.reads)
    signs = []
    if timer_ms is not None and timer_ms >= _SLOW_TIMER_MS:
        signs.append(f"the adapter's latency timer is {timer_ms} ms")
    if quality.latency_ms is not None and quality.latency_ms >= _SLOW_LATENCY_MS:
        signs.append(f"replies take {quality.latency_ms:.0f} ms to arrive")
    if signs:
        text = f"{' and '.join(signs)}; the bus can run at only {quality.max_rate_hz} Hz"
        yield WHOLE.finding("slow_latency_timer", text)
    if quality.echoes:
        yield WHOLE.finding("echoing_adapter", "the adapter echoes every request back")


def _listed(servos: list[Subject]) -> str:
    return ", ".join(map(str, servos))
