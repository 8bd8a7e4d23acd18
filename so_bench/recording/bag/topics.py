"""The topics of a run, and what its bag says about itself in metadata.yaml."""

from pathlib import PurePosixPath

from so_bench.recording.bag import messages
from so_bench.recording.bag.writer import Topic
from so_bench.recording.run_info import BAG_FORMAT, RunInfo

# Each maps a topic's name, within the run's namespace, to its message type.
LATCHED_TOPICS = {"run_info": messages.RUN_INFO, "events": messages.EVENT}
TICK_TOPICS = {  # one message each for every tick
    "state": messages.STATE,
    "divergence": messages.DIVERGENCE,
    "joint_states": messages.JOINT_STATE,
    "shadow/joint_states": messages.JOINT_STATE,
    "divergence/joint_states": messages.JOINT_STATE,
}
OTHER_TOPICS = {
    "segments": messages.SEGMENT,
    "command": messages.JOINT_STATE,
    "joint_trajectory": messages.TRAJECTORY,
    "/diagnostics": messages.DIAGNOSTICS,
}
# The bag makes its own copy of these, from `run_info` and the joint states.
DESCRIPTION_TOPICS = dict.fromkeys(
    ("robot_description", "shadow/robot_description"), messages.STRING
)
TRANSFORM_TOPICS = dict.fromkeys(("/tf", "/tf_static"), messages.TRANSFORMS)
TOPIC_TYPES = LATCHED_TOPICS | TICK_TOPICS | OTHER_TOPICS | DESCRIPTION_TOPICS | TRANSFORM_TOPICS
ALL_LATCHED = (*LATCHED_TOPICS, *DESCRIPTION_TOPICS, "/tf_static")


def bag_topics(namespace: str) -> dict[str, Topic]:
    """Every topic of a bag, by its short name. `namespace` is absolute, like `/bench`."""
    return {
        name: Topic(str(PurePosixPath(namespace, name)), message_type, name in ALL_LATCHED)
        for name, message_type in TOPIC_TYPES.items()
    }


def custom_data(info: RunInfo) -> dict[str, str]:
    return {
        "so_bench_format": str(BAG_FORMAT),
        "so_bench_source": info.source,
        "so_bench_run_id": info.run_id,
    }
