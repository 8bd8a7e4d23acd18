"""Other drivers' bags, written from a real motion."""

import contextlib
import json
import sqlite3
import tracemalloc

import numpy as np
import other_drivers as ros
import pytest
from scipy.interpolate import BPoly

from so_bench import api
from so_bench.errors import BenchError
from so_bench.reading import RigOptions, read_cases
from so_bench.rig.calibration import ARM_JOINTS

STILL = [(k / 50, np.zeros(6), np.zeros(6)) for k in range(51)]


@pytest.fixture(scope="module")
def motion(data_dir):
    return ros.real_motion(data_dir, 300)


@pytest.fixture(scope="module")
def original_deg(motion, tmp_path_factory):
    table = ros.write_table(tmp_path_factory.mktemp("original") / "motion.csv", motion)
    return api.replay(table, rig="so101").mae_deg


@pytest.fixture
def read(tmp_path):
    def read(messages, rig="so101", **options):
        bag = ros.write_bag(tmp_path / f"bag{len(list(tmp_path.iterdir()))}", messages)
        [recording] = api.read(bag, rig=rig, **options)
        return recording

    return read


def column(motion, k):
    return np.array([row[k] for row in motion])


def said(recording, text):
    return any(text in note for note in recording.notes)


@pytest.mark.parametrize("storage", ["MCAP", "SQLITE3"])
@pytest.mark.parametrize("stack", [ros.legalaspro, ros.jafar_abdi, ros.brukg])
def test_each_stacks_bag_scores_as_the_original(motion, original_deg, tmp_path, stack, storage):
    bag = ros.write_bag(tmp_path / "bag", stack(motion), storage)
    if storage == "SQLITE3":  # as Humble writes it
        with contextlib.closing(sqlite3.connect(bag / "bag.db3")) as database:
            database.execute("DROP TABLE message_definitions")
    result = api.replay(bag, rig="so101")
    assert result.mae_deg == pytest.approx(original_deg, abs=0.005)
    assert result.as_json()["scored_share"] > 0.99


def test_a_bare_file_without_stamps_or_on_another_clock(motion, original_deg, tmp_path):
    commands = [(t, "/commands", ros.array(goal)) for t, goal, _ in motion]
    for stamped in (False, True):
        messages = commands + ros.readings("/states", ARM_JOINTS, motion, stamped=stamped)
        bag = ros.write_bag(tmp_path / str(stamped), messages, clock_ahead_s=3600)
        file = next(bag.glob("*.mcap")).rename(tmp_path / "x.mcap")
        assert api.replay(file, rig="so101").mae_deg == pytest.approx(original_deg, abs=0.01)


def test_what_the_driver_lacks_is_invalid(read, motion):
    five = [(t, goal[:5], at[:5]) for t, goal, at in motion[:20]]
    commands = [(t, "/arm/commands", ros.array(goal)) for t, goal, _ in five]
    recording = read(commands + ros.readings("/joint_states", ARM_JOINTS[:5], five))
    assert recording.valid.tolist() == [[True] * 5 + [False]] * 20
    assert np.isnan([recording.velocity, recording.load, recording.current]).all()
    assert np.isnan([recording.position[:, 5], recording.goal[:, 5]]).all()
    assert said(recording, "found no readings for gripper")


def test_an_arrays_order_and_a_joints_name_can_be_stated(read, motion, tmp_path):
    motion, names = motion[100:120], ("base", *ARM_JOINTS[1:])
    (rig := tmp_path / "rig.yaml").write_text(
        "kind: so101\njoints: {shoulder_pan: {ros_name: base}}"
    )
    messages = [(t, "/a", ros.array(goal[4::-1])) for t, goal, _ in motion]
    messages += [(t, "/b", ros.joint_state(None, ["jaw"], goal[5:])) for t, goal, _ in motion]
    messages += ros.readings("/joint_states", names, motion)
    recording = read(messages, rig, commands=[f"a={','.join(names[4::-1])}", "/b"])
    assert recording.goal == pytest.approx(column(motion, 1))
    assert recording.position == pytest.approx(column(motion, 2))


def test_two_arms_need_a_choice(read):
    messages, names = [], [f"{arm}_{name}" for arm in ("left", "right") for name in ARM_JOINTS]
    for t, *_ in STILL[:5]:
        messages += [
            (t, "/left_controller/commands", ros.array([0.1] * 6)),
            (t, "/right_controller/commands", ros.array([0.2] * 6)),
            (t, "/joint_states", ros.joint_state(t, names, [0.11] * 6 + [0.22] * 6)),
        ]
    with pytest.raises(BenchError, match="--arm left or --arm right"):
        read(messages)
    right = read(messages, arm="right")
    assert (set(right.goal.flat), set(right.position.flat)) == ({0.2}, {0.22})


@pytest.mark.parametrize(
    ("extra", "options", "message"),
    [
        (ros.readings("/other/joint_states", ARM_JOINTS, STILL), {}, "--states /follower/joint_s"),
        ([(0, "/follower/b/commands", ros.array([0] * 6))], {}, "several topics command"),
        ([], {"states": "/absent"}, "no states or commands on /absent. Its topics are /follower"),
        ([], {"states": "/follower/forward_controller/commands"}, "--states takes JointState"),
        ([(0, "/a", ros.array([0] * 4))], {"commands": "/a"}, "commands of 4 values"),
        ([(0, "/a", ros.array([90] * 6))], {"commands": "/a"}, "are they radians"),
        ([(0, "/a", ros.array([0]))], {"commands": "/a=knee"}, "knee is none of"),
        ([], {"arm": "left"}, "has no arm 'left'"),
        ([], {"rig": "pendulum"}, "ros_name"),
        ([], {"rig": None}, "give --rig"),
        ([], {"acceleration": 300}, "--acceleration takes"),
    ],
)
def test_what_is_unclear_gets_a_message(read, extra, options, message):
    with pytest.raises(BenchError, match=message):
        read(ros.legalaspro(STILL[:5]) + extra, **options)


@pytest.mark.parametrize("orders", [1, 2, 3])
def test_a_trajectory_is_a_spline_from_the_reading_until_the_next_replaces_it(read, orders):
    first, second = [0.2, 0.5, -3.0][:orders], [-0.1, -1.0, 2.0][:orders]
    points = [ros.point(t, *([x] * 6 for x in at)) for t, at in ((0.2, first), (0.8, second))]
    messages = [
        (0.1, "/c/joint_trajectory", ros.trajectory(None, ARM_JOINTS, points)),
        (0.81, "/c/joint_trajectory", ros.trajectory(None, ARM_JOINTS, [])),
    ]
    recording = read(messages + ros.readings("/joint_states", ARM_JOINTS, STILL))
    lead_in = BPoly.from_derivatives([0.1, 0.3], [[0, 0][:orders], first[:2]])
    rest = BPoly.from_derivatives([0.3, 0.9], [first, second])
    time_s, goal = recording.time_s, recording.goal[:, 0]
    assert np.isnan(goal[:5]).all()
    assert goal[5:15] == pytest.approx(lead_in(time_s[5:15]))
    assert goal[15:] == pytest.approx(rest(np.minimum(time_s[15:], 0.8)))


def test_zeros_and_signs_come_from_the_description(read, motion, data_dir):
    # The published SO-100's angles, as docs/reference/files.md gives them.
    sign, zero = np.array([-1, 1, 1, 1, 1, 1]), [0, 1.8, -np.pi / 2, 1 - np.pi / 2, 0, 0]
    theirs = [(t, sign * goal + zero, sign * at + zero) for t, goal, at in motion[100:120]]
    urdf = (data_dir / "vendor_model/SO100/so100.urdf").read_text()
    late = (99, "/follower/robot_description", ros.build("std_msgs/String", urdf))
    recording = read([*ros.legalaspro(theirs), late], "so100")
    assert recording.goal == pytest.approx(column(motion[100:120], 1), abs=2e-3)
    assert recording.position == pytest.approx(column(motion[100:120], 2), abs=2e-3)


def test_a_description_that_changes_nothing_says_why(read, data_dir):
    urdf = (data_dir / "vendor_model/SO101/so101_new_calib.urdf").read_text()
    for text, note in (
        (urdf, "they match the rig's"),
        (urdf[:500], "not XML"),
        (urdf.replace("0.1349", "0.3"), "its links are not those"),
    ):
        description = (0, "/robot_description", ros.build("std_msgs/String", text))
        assert said(read([description, *ros.legalaspro(STILL[:3])]), note)


def test_a_joint_against_its_command_or_its_gravity_gets_a_message(read, motion):
    mirror = np.array([1, 1, -1, 1, 1, 1])
    with pytest.raises(BenchError, match="elbow_flex runs against its commands"):
        read(ros.legalaspro([(t, goal, mirror * at) for t, goal, at in motion]))
    both = read(ros.legalaspro([(t, mirror * goal, mirror * at) for t, goal, at in motion]))
    assert said(both, "elbow_flex runs against gravity")
    assert not said(read(ros.legalaspro(motion)), "runs against")


def test_a_joint_that_rises_slowly_and_falls_quickly_does_not_run_against_gravity(read):
    time_s = np.arange(0, 12, 0.04)

    def pose(at_s):
        elbow_rad = np.interp(at_s % 4, [0, 3, 3.3, 3.6, 4], [0.3, -0.3, -0.2, 0.2, 0.3])
        return np.array([0, -0.8, elbow_rad, 0.8, 0, 0.5])

    lagging = [(t, pose(t), pose(t - 0.25)) for t in time_s]
    assert not said(read(ros.legalaspro(lagging)), "runs against")


def test_images_are_not_kept_and_a_torn_bag_opens(tmp_path):
    pixels = np.zeros(2**20, np.uint8)
    image = ros.build("sensor_msgs/CompressedImage", ros.header(0), "png", pixels)
    bag = ros.write_bag(
        tmp_path / "bag", ros.legalaspro(STILL) + [(t, "/camera", image) for t, *_ in STILL]
    )
    assert len(api.read(bag, rig="so101")[0].time_s) == len(STILL)
    tracemalloc.start()
    api.read(bag, rig="so101")
    _, peak_bytes = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak_bytes < 15 * 2**20
    file = bag / "bag.mcap"
    file.write_bytes(file.read_bytes()[: 10 * 2**20])
    [torn] = api.read(bag, rig="so101")
    assert 5 < len(torn.time_s) < 12
    assert said(torn, "cut off")


def test_a_stated_acceleration_outranks_the_one_that_a_model_was_fitted_with(tmp_path):
    bag = ros.write_bag(tmp_path / "bag", ros.brukg(STILL[:5]))
    [case] = read_cases(bag, None, RigOptions.of("so101", acceleration=50, speed=2400))
    [settings] = set(case.with_model(case.model).recording.settings)
    assert (settings.ramp, settings.goal_velocity) == ((50,) * 6, (2400,) * 6)
    assert case.recording.knows_ramp


@pytest.mark.slow
def test_report_baseline_and_gate_take_the_topics(cli, motion, tmp_path):
    messages = ros.jafar_abdi(motion) + ros.readings("/other/joint_states", ARM_JOINTS, STILL)
    bag, baseline = ros.write_bag(tmp_path / "bag", messages), tmp_path / "baseline.yaml"
    options = ("--rig=so101", "--states=/joint_states", "--acceleration=50", "--speed=2400")
    assert cli("report", bag, "--out", tmp_path / "bag.html", *options)[0] == 0
    assert cli("baseline", bag, "--out", baseline, *options)[0] == 0
    gate = ("gate", "--bag", bag, "--baseline", baseline, "--out", tmp_path / "gate", "--json")
    code, out, err = cli(*gate, *options)
    assert (code, json.loads(out)["arguments"]["states"]) == (0, "/joint_states"), err
    code, _, err = cli("report", tmp_path / "gate", "--out", tmp_path / "gate.html")
    assert code == 0
    assert "no plots" not in err


def test_a_bag_played_in_a_loop_starts_the_shadow_again(read):
    once = ros.legalaspro([(k / 10, np.zeros(6), np.zeros(6)) for k in range(20)])
    recording = read(once + [(t + 2, topic, message) for t, topic, message in once])
    assert recording.time_s == pytest.approx(np.arange(40) / 10, abs=1e-3)
    assert said(recording, "the stamps jumped back")


def test_a_gripper_that_is_published_by_itself_joins_the_arms_readings(read):
    arm = [(t, goal[:5], at[:5]) for t, goal, at in STILL[:5]]
    messages = [(t, "/joint_states", ros.joint_state(t, ["gripper"], [0.3])) for t, *_ in arm]
    messages += [(0, "/commands", ros.array([0] * 6))]
    recording = read(messages + ros.readings("/joint_states", ARM_JOINTS[:5], arm))
    assert recording.position.tolist() == [[0, 0, 0, 0, 0, 0.3]] * 5
