"""What `simulate` is worth: compensation on the virtual arm, and its band on real arms."""

import argparse
import runpy
import tempfile
from pathlib import Path

import numpy as np
from model_runs import print_table

from so_bench import api

_HARNESS = runpy.run_path(str(Path(__file__).resolve().parents[1] / "test" / "compensating.py"))
_PAYLOAD = ["payload,kg=0.1"]
_REACH = Path(__file__).resolve().parents[1] / "examples" / "reach.csv"
_FITTED_S = 36.0


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["compensation", "real"])
    parser.add_argument("--data", type=Path, default=Path("../shared/data"))
    options = parser.parse_args()
    if options.part == "real":
        real(options.data)
    else:
        with tempfile.TemporaryDirectory() as folder:
            compensation(Path(folder))


def compensation(folder: Path) -> None:
    record, played_rad, tip_errors_mm = map(_HARNESS.get, ("record", "played_rad", "tip_errors_mm"))
    loaded = api.fit(record("identify", folder / "loaded", _PAYLOAD))
    empty = api.fit(record("identify", folder / "empty"))
    conditions = {
        "Own, fitted with the 100 g": {"model": loaded},
        "Own, fitted empty": {"model": empty, "payload": 0.1},
        "The default": {"payload": 0.1, "supply": 7.4},
    }
    rows = []
    for name, sweep in (("gate", "gate"), ("reach", _REACH)):
        plain = record(sweep, folder / name, _PAYLOAD, seed=1)
        for k, (label, given) in enumerate(conditions.items()):
            file = folder / f"{name}_{k}.csv"
            (wanted,) = api.simulate(sweep=sweep, rig="so101", compensate=file, **given).predictions
            (expected,) = api.simulate(file, rig="so101", **given).predictions
            real_rad = played_rad(record(file, folder / file.stem, _PAYLOAD, seed=1), expected)
            before = tip_errors_mm(played_rad(plain, wanted), wanted)
            after = tip_errors_mm(real_rad, wanted)
            is_inside = (np.abs(real_rad - expected.shadow_rad) <= expected.band_rad)[:, :-1]
            figures = [f"{each.mean():.1f} ({each.max():.0f}) mm" for each in (before, after)]
            figures += [f"{before.mean() / after.mean():.1f} ×", f"{is_inside.mean():.0%}"]
            rows.append((name, label, *figures))
    print_table(("Path", "Model", "As given", "Compensated", "Less by", "In the band"), rows)


def real(data: Path) -> None:
    sage = api.read(data / "so101" / "validate", rig="so101")
    rows = [_row("SAGE, validate", "The default", sage, None)]
    for name, arm in (("v3_so101", ""), ("v3_degrees_past_limits", ""), ("v3_two_arms", "left")):
        episodes = api.read(data / "lerobot" / name, arm=arm)
        fitted = int(np.searchsorted(np.cumsum([e.time_s[-1] for e in episodes]), _FITTED_S)) + 1
        label = f"Fitted to the first {fitted} of {len(episodes)} episodes"
        rows.append(_row(f"{name} {arm}", label, episodes[fitted:], api.fit(episodes[:fitted])))
    print_table(("Recordings", "Model", "From replay", "Error", "In the band"), rows)


def _row(
    name: str, label: str, recordings: list[api.Recording], model: api.Model | None
) -> tuple[str, ...]:
    """Over the samples that `replay` scores, without the jaw."""
    replay = api.replay(recordings, model=model)
    predictions = api.simulate(recordings, model=model).predictions
    apart, errors, bands = [], [], []
    for real, predicted, shadow_rad, scored in zip(
        recordings, predictions, replay.shadow_rad, replay.scored, strict=True
    ):
        counts = scored & (np.array(real.joint_names) != "gripper")
        apart.append(np.abs(predicted.shadow_rad - shadow_rad).max())
        errors.extend(np.abs(predicted.shadow_rad - real.position)[counts])
        bands.extend(predicted.band_rad[counts])
    figures = f"{np.degrees(max(apart)):.2g}°", f"{np.degrees(np.mean(errors)):.2f}°"
    return name, label, *figures, f"{np.less_equal(errors, bands).mean():.1%}"


if __name__ == "__main__":
    main()
