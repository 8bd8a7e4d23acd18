"""Baseline files: a rig's limits, with the conditions of its good runs and its fitted reference."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Literal, Self

import yaml
from pydantic import Field, model_validator

from so_bench.errors import FileError
from so_bench.files import Schema, check_format, lower_keys, parse, read_json, read_text, read_yaml
from so_bench.gate.conditions import Conditions, digest, model_digest
from so_bench.gate.limits import Limits
from so_bench.gate.reference import Reference
from so_bench.model.parameters import SHIPPED_MODELS, ServoModel, load_model
from so_bench.sweep.plan import parse_sweep
from so_bench.sweep.waveforms import Overrides

BASELINE_FORMAT = 1

_HEADING = (
    "# A so_bench baseline. `limits` may be edited; the rest describes the runs it came from.\n"
)


class SmallestFault(Schema):
    """The least change that the limits catch nine times in ten. No `size`: they cannot see it."""

    kind: str
    joint: str | None = None
    size: float | None = None
    unit: str


class Baseline(Schema):
    """What a few good runs of one rig had in common."""

    format: Literal[1] = 1
    runs: tuple[str, ...] = Field(min_length=1)
    detects: tuple[SmallestFault, ...] = ()
    limits: Limits
    typical: dict[str, dict[str, float]]  # the runs' means, by joint or "rig", then by signal
    conditions: Conditions
    reference: Reference
    model: ServoModel | None = None  # the shadow's; cd66351 stored only its name

    @model_validator(mode="after")
    def _check_conditions(self) -> Self:
        try:
            if self.conditions.sweep is not None:
                parse_sweep(self.conditions.sweep, "conditions.sweep")
            for joint, own in (self.conditions.settings or {}).items():
                writable = {key: own[key] for key in Overrides.model_fields if key in own}
                parse(Overrides, writable, f"conditions.settings.{joint}")
        except FileError as error:
            raise ValueError(str(error)) from None
        return self

    @property
    def digest(self) -> str:
        """Tells it from a later baseline of the same name. Edited limits do not change it."""
        return digest(self.typical)

    def own_model(self) -> ServoModel | None:
        """The model that the baseline was made with. None if it only names a file."""
        if self.model is not None or self.conditions.model not in SHIPPED_MODELS:
            return self.model
        shipped = load_model(self.conditions.model)  # an edited copy may have kept the name
        return shipped if model_digest(shipped) == self.conditions.model_digest else None

    def as_text(self, *, as_json: bool) -> str:
        content = self.model_dump(mode="json", exclude_none=True)
        content["limits"] = self.limits.model_dump(mode="json", exclude_defaults=True)
        if as_json:
            return json.dumps(content, indent=1) + "\n"
        return _HEADING + yaml.safe_dump(
            content, sort_keys=False, default_flow_style=None, allow_unicode=True, width=100
        )


def load_baseline(path: Path) -> Baseline:
    is_json = read_text(path, 2**8, head=True).lstrip().startswith("{")
    content = read_json(path) if is_json else read_yaml(path)
    check_format(content, BASELINE_FORMAT, path)
    if isinstance(content, Mapping) and not {"reference", "conditions"} & set(lower_keys(content)):
        raise FileError(f"{path}: is no baseline; make one with `so-bench baseline`")
    return parse(Baseline, content, path)
