"""The shadow of a run in progress: each tick's messages, its diagnostics, and its summary."""

import math

import numpy as np

from so_bench.model.effort import Motors
from so_bench.model.score import Score
from so_bench.model.shadow import Divergence, Shadow
from so_bench.recording.bag.diagnostics import Diagnostic
from so_bench.recording.bag.messages import Run, encode_divergence, encode_joint_state
from so_bench.recording.run_info import RunInfo
from so_bench.state import Event, Level, State

SHADOW_TOPICS = ("divergence", "shadow/joint_states", "divergence/joint_states")


class LiveShadow:
    """Takes its rig and model from the run's description, so it cannot disagree with the bag."""

    def __init__(self, info: RunInfo) -> None:
        self._run, self._model_name = Run.of(info), info.model.name
        self._shadow, self._score = Shadow(info.rig, info.model), Score(info.rig)
        self._motors = Motors(info.model, info.rig.joint_names)
        self._gaps = 0

    def step(self, state: State) -> Divergence:
        result = self._shadow.step(state)
        self._score.add(result)
        self._gaps += result.gap
        return result

    def encode(self, state: State, result: Divergence) -> dict[str, bytes]:
        """One message for each of SHADOW_TOPICS."""
        time_ns, names = state.time_ns, self._run.names
        velocity = result.shadow_velocity
        effort = self._motors.effort_nm(state, result.shadow_load, velocity)
        effort_error = self._motors.effort_nm(state, state.load, state.velocity) - effort
        encoded = (
            encode_divergence(result, self._run, last=state.last),
            encode_joint_state(time_ns, names, result.shadow_position, velocity, effort),
            encode_joint_state(
                time_ns, names, result.error, state.velocity - velocity, effort_error
            ),
        )
        return dict(zip(SHADOW_TOPICS, encoded, strict=True))

    def health(self, result: Divergence) -> dict[str, Diagnostic]:
        worst_rad = np.abs(result.error[result.scored]).max(initial=0)
        figures = {"tick": result.tick, "gaps": self._gaps, "error_deg": math.degrees(worst_rad)}
        summary = (
            "running free"
            if result.scored.any()
            else "following the rig; these samples are not scored"
        )
        return {"shadow": Diagnostic(Level.WARNING if self._gaps else Level.INFO, summary, figures)}

    def summary(self) -> Event:
        figures = self._score.figures() | {"model": self._model_name, "gaps": self._gaps}
        mae_deg = figures["mae_deg"]
        text = "nothing was scored"
        if mae_deg is not None:
            text = f"mean error {mae_deg:.2f}° on {figures['scored_share']:.1%} of the samples"
        return Event("summary", f"{text} ({self._run.source})", data=figures)
