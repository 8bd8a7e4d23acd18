"""The health of a run's parts, as the topic /diagnostics carries it."""

from collections.abc import Mapping
from typing import NamedTuple

from rosbags.serde import SerdeError

from so_bench.recording.bag import messages
from so_bench.state import Level

DIAGNOSTICS_INTERVAL_S = 0.5


class Diagnostic(NamedTuple):
    """The health of one part, such as a servo or the bus."""

    level: Level
    summary: str
    figures: Mapping[str, float]


def encode_diagnostics(
    time_ns: int, namespace: str, parts: Mapping[str, Diagnostic], source: str
) -> bytes:
    """Figures are bare numbers, which PlotJuggler can plot."""
    statuses = [
        messages.build(
            "diagnostic_msgs/msg/DiagnosticStatus",
            level=level,
            name=f"{namespace}/{name}",
            message=messages.valid_unicode(summary),
            hardware_id=source,
            values=[
                messages.build("diagnostic_msgs/msg/KeyValue", key=key, value=f"{value:.10g}")
                for key, value in figures.items()
            ],
        )
        for name, (level, summary, figures) in parts.items()
    ]
    header = messages.header(time_ns, namespace)  # every rig shares this topic
    return messages.encode(messages.DIAGNOSTICS, header=header, status=statuses)


def decode_diagnostics(serialized: bytes, namespace: str) -> dict[str, Diagnostic]:
    """Empty, unless they are those of the rig in `namespace`. Any node may use the topic."""
    try:
        message = messages.decode(serialized, messages.DIAGNOSTICS)
        return {
            status.name.removeprefix(f"{namespace}/"): Diagnostic(
                Level(status.level),
                status.message,
                {each.key: float(each.value) for each in status.values},
            )
            for status in message.status
            if message.header.frame_id == namespace
        }
    except (SerdeError, ValueError):  # another program's levels and figures can be anything
        return {}
