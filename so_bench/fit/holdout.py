"""Sets data aside to judge a fit by: whole pieces, since neighbouring samples are alike."""

from collections.abc import Sequence

import numpy as np

from so_bench.arrays import Bools, Ints
from so_bench.recording.recording import Recording

SHARE = 0.2

_LEAST_RECORDINGS = 5
_STRETCH_S = 2.0


def hold_out(recordings: Sequence[Recording], seed: int) -> tuple[list[Bools], str]:
    """Which samples of each recording to leave out, and in words what kind of piece they are."""
    if len(recordings) >= _LEAST_RECORDINGS:
        pieces, kind = [np.zeros(len(each), dtype=np.int64) for each in recordings], "recordings"
    elif all(len(each.segment_ticks) >= _LEAST_RECORDINGS for each in recordings):
        pieces = [
            np.searchsorted(each.segment_ticks, each.tick, side="right") for each in recordings
        ]
        kind = "sweep segments"
    else:
        pieces = [(each.time_s // _STRETCH_S).astype(np.int64) for each in recordings]
        kind = f"stretches of {_STRETCH_S:g} s"
    candidates = [
        (k, piece) for k, each in enumerate(recordings) for piece in _usable(each, pieces[k])
    ]
    count = min(max(round(SHARE * len(candidates)), 1), len(candidates) - 1)
    masks = [np.zeros(len(each), dtype=bool) for each in recordings]
    for index in np.random.default_rng(seed).permutation(len(candidates))[: max(count, 0)]:
        k, piece = candidates[index]
        masks[k] |= pieces[k] == piece
    return masks, f"{max(count, 0)} of {len(candidates)} {kind}"


def _usable(recording: Recording, pieces: Ints) -> list[int]:
    return list(
        np.unique(pieces[recording.valid.any(axis=1) & ~recording.contact.all(axis=1)]).tolist()
    )
