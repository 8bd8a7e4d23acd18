"""From a surveyed rig to the description of a run on it."""

from so_bench.control.survey import Survey
from so_bench.model.parameters import ServoModel, default_model
from so_bench.recording.run_info import RunInfo, Source
from so_bench.rig.rig import Rig
from so_bench.sweep.plan import Sweep


def describe_run(
    rig: Rig,
    survey: Survey,
    source: Source,
    rate_hz: float,
    model: ServoModel | None,
    sweep: Sweep | None,
) -> RunInfo:
    """Without a `model`, each joint gets the default one of its servo type."""
    types = survey.servo_types(rig)
    return RunInfo(
        run_id="",
        source=source,
        rate_hz=rate_hz,
        rig=rig,
        model=model or default_model(rig, types),
        supply_v=survey.supply_v,
        rated_v=min(each.voltage_limits_v[1] for each in types),
        settings=survey.settings._asdict(),
        calibration=survey.joint_map,
        position_rad=tuple(survey.position_rad.tolist()),
        temperature_c=tuple(survey.temperature_c.tolist()),
        registers={
            name: table.hex() for name, table in zip(rig.joint_names, survey.tables, strict=True)
        },
        sweep=None if sweep is None else sweep.as_json(),
    )
