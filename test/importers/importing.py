"""What the importers' tests share."""

from so_bench.recording.inputs import find_inputs


def read_all(path):
    return [recording for found in find_inputs([path]) for recording in found.read()]


def read_one(path):
    [recording] = read_all(path)
    return recording


def notes_of(recording):
    return "\n".join(recording.notes)
