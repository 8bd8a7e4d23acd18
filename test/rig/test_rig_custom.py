import json
import math

import numpy as np
import pytest
from simulated_run import WIGGLE, Run
from small_robot import JOINTS, write_rig

from so_bench.check.kinds import review_file
from so_bench.errors import BenchError, FileError
from so_bench.rig.calibration import ARM_JOINTS
from so_bench.rig.clearance import ClearanceChecker
from so_bench.rig.gravity import Gravity
from so_bench.rig.load import load_rig
from so_bench.rig.rig import Rig
from so_bench.sweep.plan import compile_sweep, load_sweep, shipped_sweeps
from so_bench.sweep.preflight import rehearse
from so_bench.virtual.faults import parse_fault
from so_bench.virtual.simulated import simulated_bus

FORMS = pytest.mark.parametrize("form", ["urdf", "mjcf"])
IDS_ONLY = {name: {"servo_id": keys["servo_id"]} for name, keys in JOINTS.items()}
STATED = {
    "Hip": JOINTS["Hip"] | {"range_deg": [-30, 30], "ready_deg": 0, "folded_deg": 0},
    "knee": JOINTS["knee"] | {"range_deg": [0, 60], "ready_deg": 30, "folded_deg": 0},
    "neck": JOINTS["neck"] | {"range_deg": [-20, 20], "ready_deg": 0, "folded_deg": 20},
}
TETRAHEDRON = "v 0 0 0\nv .02 0 0\nv 0 .02 0\nv 0 0 .02\nf 1 3 2\nf 1 2 4\nf 1 4 3\nf 2 3 4\n"


def with_keys(joint, **keys):
    return JOINTS | {joint: JOINTS[joint] | keys}


def write_calibration(path, travels):
    """`travels` has each motor's ID and its travel in counts."""
    entries = {
        name: {"id": servo_id, "drive_mode": 0, "homing_offset": 300 + servo_id}
        | {"range_min": 2047 - travel // 2, "range_max": 2048 + travel // 2}
        for name, (servo_id, travel) in travels.items()
    }
    path.write_text(json.dumps(entries))
    return str(path)


@FORMS
def test_the_listed_joints_are_driven_in_order_and_the_rest_is_welded(tmp_path, form):
    joints = {"neck": JOINTS["neck"] | {"ros_name": "neck_joint"}, "knee": JOINTS["knee"]}
    joints["knee"] = joints["knee"] | {"servo": "sts3250"}
    rig = load_rig(write_rig(tmp_path, form, joints=joints, servo="sts3215-12v"))
    assert rig.joint_names == ("neck", "knee")
    assert [joint.servo.name for joint in rig.joints] == ["sts3215-12v", "sts3250"]
    assert [joint.ros_name for joint in rig.joints] == ["neck_joint", None]
    assert np.degrees(rig.joints[1].range_rad) == pytest.approx([0, 110])
    assert np.degrees([joint.ready_rad for joint in rig.joints]) == pytest.approx([0, 6])
    # The neck holds the head and the welded whisker; the knee holds the shin level.
    expected_nm = [-9.81 * (0.35 * 0.08 + 0.005 * 0.1), 9.81 * 0.06 * 0.04]
    assert Gravity(rig).holding_torque(np.array([0, math.pi / 2])) == pytest.approx(expected_nm)
    assert (rig.caveats(), rig.hardware_refusal()) == ([], None)
    assert Rig.model_validate_json(rig.model_dump_json()) == rig


def test_a_robot_is_one_design_in_either_form_and_another_robot_is_not(tmp_path):
    def design(*args, **keys):
        return load_rig(write_rig(tmp_path, *args, **keys)).design

    assert design("urdf") == design("mjcf", name="other name", shapes=False)
    longer, heavier = design(edit=("-0.08", "-0.09")), design(edit=("0.35", "0.4"))
    assert len({design(), longer, heavier, design(joints={"Hip": JOINTS["Hip"]})}) == 4


@pytest.mark.parametrize("kind", ["pendulum", "so101", "so100"])
def test_a_rig_in_a_released_bag_means_what_it_did(kind):
    rig = load_rig(kind)
    stored = rig.model_dump(
        exclude={"falls_when_limp": True, "parking": True, "family": True}
        | {"joints": {"__all__": {"usual_travel_deg", "lifts", "usual_p_gain", "at_zero"}}}
    )
    read, is_arm = Rig.model_validate(stored), kind != "pendulum"
    assert (read.falls_when_limp, read.uses_calibration, read.is_arm) == (is_arm,) * 3
    assert (read.parking, read.family) == (("fold", "arm") if is_arm else ("hang", "pendulum"))
    assert read == rig or not is_arm


@FORMS
@pytest.mark.parametrize(
    ("shapes", "reason"), [(False, "links of Hip, knee, neck have no shapes"), ("a.stl", "a.stl")]
)
def test_without_shapes_hardware_needs_stated_poses(tmp_path, form, shapes, reason):
    path = write_rig(tmp_path, form, shapes, with_keys("knee", ready_deg=30))
    rig = load_rig(path)
    assert reason in rig.caveats()[0]
    assert "range_deg of every joint; ready_deg of Hip, neck;" in rig.hardware_refusal()
    findings = review_file(tmp_path / "small.yaml").findings
    assert [each.topic for each in findings if each.is_warning] == ["collisions", "hardware"]
    stated = load_rig(write_rig(tmp_path, form, shapes, STATED))
    assert (stated.hardware_refusal(), stated.caveats()) == (None, rig.caveats())


def test_meshes_are_found_in_the_ros_package_around_a_urdf(tmp_path):
    (tmp_path / "meshes").mkdir()
    (tmp_path / "meshes" / "part.obj").write_text(TETRAHEDRON)
    rig = load_rig(write_rig(tmp_path / "urdf", shapes="package://small/meshes/part.obj"))
    assert rig.caveats() == []
    assert [len(link.shapes) for link in rig.description.links] == [1] * 5


def test_an_mjcf_may_have_any_suffix_and_include_its_neighbours(tmp_path):
    (tmp_path / "part.obj").write_text(TETRAHEDRON)
    (tmp_path / "a&b.mjcf").write_text('<mujoco><include file="robot.xml"/></mujoco>')
    assert load_rig(write_rig(tmp_path, "mjcf", "part.obj", mjcf="a&b.mjcf")).caveats() == []


def test_missing_textures_do_not_matter(tmp_path):
    look = '<texture name="t" type="2d" file="t.png"/><material name="m" texture="t"/></asset>'
    assert load_rig(write_rig(tmp_path, "mjcf", "a.stl", edit=("</asset>", look))).unchecked


def test_a_mass_that_a_missing_mesh_would_give_is_not_guessed(tmp_path):
    inertial = '<inertial pos="0.08 0 0" mass="0.35" diaginertia="5e-5 5e-5 5e-5"/>'
    with pytest.raises(FileError, match=r"mass of 'head' comes from a\.stl"):
        load_rig(write_rig(tmp_path, "mjcf", "a.stl", edit=(inertial, "")))


def test_shapes_that_overlap_as_drawn_are_named_and_left_out(tmp_path):
    rig = load_rig(write_rig(tmp_path, edit=('radius="0.015"', 'radius="0.07"')))
    assert "trunk with shin" in rig.caveats()[0]
    assert rig.hardware_refusal()
    assert ClearanceChecker(rig).check(np.zeros(3)).overlap_m == 0


def test_a_hanging_leg_is_checked_against_a_table(tmp_path):
    rig = load_rig(write_rig(tmp_path, joints={"Hip": JOINTS["Hip"]}, table_height_m=-0.2))
    # Heights count from the trunk's underside, which is one radius below the hip.
    assert ClearanceChecker(rig).check(np.zeros(1))[:2] == (pytest.approx(0.08), "shin")


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"joints": {}}, "needs urdf or mjcf, and the joints"),
        ({"mjcf": "robot.xml"}, "not both"),
        ({"joints": {"kne": {"servo_id": 1}}}, "did you mean 'knee'"),
        ({"joints": {"knee": {"zero_count": 1}}}, "knee needs servo_id"),
        ({"joints": JOINTS | {"neck": {"servo_id": 1}}}, "neck needs zero_count too"),
        ({"joints": with_keys("neck", servo_id=12)}, "both have servo_id 12"),
        ({"joints": {"neck": JOINTS["neck"] | {"grips": True}}}, "every joint grips"),
        ({"calibration": "mine"}, "one or the other"),
        ({"servo": "sts3216"}, "unknown servo"),
        ({"parking": "drop"}, "parking"),
        ({"mjcf_tool_site": "nose"}, "mjcf_tool_site"),
    ],
)
def test_a_mistake_in_the_rig_file_is_named(tmp_path, keys, message):
    with pytest.raises(FileError, match=message):
        load_rig(write_rig(tmp_path, **keys))


def test_shipped_sweeps_move_every_joint_within_its_limits_and_speed(tmp_path):
    rig = load_rig(write_rig(tmp_path, joints=with_keys("Hip", max_speed_rad_s=1, zero_count=300)))
    # The encoder's seam stops the hip at -26.4°.
    lowest, highest = np.array([-26.4, 0, -20]) + 5, np.array([60, 110, 20]) - 5
    for name in shipped_sweeps(rig):
        segments = compile_sweep(load_sweep(name, rig), rig, 50)  # refuses too high a speed
        goals = np.degrees(np.vstack([segment.goals for segment in segments]))
        assert ((lowest <= goals) & (goals <= highest)).all(), name
        assert name == "heating" or np.ptp(goals, axis=0).min() > 2, name
        assert name != "gate" or len(goals) / 50 < 45  # a gate's sweep may take 60 s


def test_a_range_too_narrow_for_any_sweep_is_named(tmp_path):
    rig = load_rig(write_rig(tmp_path, joints=with_keys("neck", range_deg=[-5, 5])))
    with pytest.raises(FileError, match="neck: the shipped sweep does not fit"):
        load_sweep("quick", rig)


@pytest.mark.parametrize("joints", [JOINTS, IDS_ONLY])
def test_a_sweep_runs_and_parks_where_the_limp_joints_hung(tmp_path, joints):
    run = Run(load_rig(write_rig(tmp_path, joints=joints)), "quick", rate_hz=50)
    assert rehearse(run.info).problems == []
    assert run.info.calibration.caveats == ()
    assert np.degrees(run.rest_rad[2]) == pytest.approx(20, abs=1)
    assert run.survey.position_rad == pytest.approx(run.rest_rad, abs=0.01)
    run.start().to_end().assert_parked()
    assert run.machine.failure is None
    assert np.degrees(np.ptp(run.column("position"), axis=0)).min() > 10


def test_a_virtual_rig_that_sinks_slowly_is_found_at_rest(tmp_path):
    # The head starts above its hinge, and takes a while to get going.
    joints = {"neck": JOINTS["neck"] | {"range_deg": [-90, 90], "ready_deg": -55}}
    path = write_rig(tmp_path, shapes=False, joints=joints, edit=("0.35", "0.25"))
    bench = simulated_bus(load_rig(path))
    found_rad = bench.servos.position_rad.copy()
    bench.sleep(3)
    assert found_rad[0] > 0
    assert bench.servos.position_rad == pytest.approx(found_rad, abs=0.005)


def test_a_rig_that_hangs_parks_at_its_stated_rest_pose(tmp_path):
    rig = load_rig(write_rig(tmp_path, joints=STATED, parking="hang", falls_when_limp=False))
    run = Run(rig, WIGGLE, rate_hz=50).start().to_end()
    run.assert_parked()
    assert np.degrees(run.servos.position_rad) == pytest.approx([0, 0, 20], abs=3)


def test_a_calibration_stands_in_for_ids_and_zeros(tmp_path):
    travels = {"hip": (3, 1365), "knee": (4, 1251), "neck": (5, 455), "whisker": (6, 1000)}
    file = write_calibration(tmp_path / "small.json", travels)
    rig = load_rig(write_rig(tmp_path, joints=dict.fromkeys(JOINTS), calibration=file))
    assert [joint.servo_id for joint in rig.joints] == [3, 4, 5]
    assert rig.calibration.caveats() == []
    # Mid-travel is the middle of the model's range, which for the knee is not zero.
    middle_rad = Run(rig).survey.joint_map.to_radians([2047.5] * 3)
    assert np.degrees(middle_rad) == pytest.approx([0, 55, 0])


def test_faults_find_their_joints_on_any_rig(tmp_path):
    rig = load_rig(write_rig(tmp_path, joints=with_keys("knee", grips=True)))
    texts = ("slip", "multi_turn", "overload", "object", "silent,joint=HIP", "hot")
    assert [parse_fault(text).joints(rig) for text in texts] == [[0], [2], [1], [1], [0], [0, 1, 2]]
    assert "gripper" in shipped_sweeps(rig)
    with pytest.raises(BenchError, match="needs a calibrated arm"):
        simulated_bus(rig, ["uncalibrated"])


def lekiwi_file(folder):
    arm = zip(ARM_JOINTS, (2700, 2360, 2220, 2320, 4095, 1480), strict=True)
    travels = {f"arm_{name}": (k, travel) for k, (name, travel) in enumerate(arm, 1)}
    wheels = ("base_left_wheel", "base_back_wheel", "base_right_wheel")
    travels |= {name: (k, 4095) for k, name in enumerate(wheels, 7)}
    return write_calibration(folder / "kiwi.json", travels)


def test_a_lekiwis_arm_is_swept_and_its_wheels_are_never_addressed(tmp_path, monkeypatch):
    rig = load_rig("so101", lekiwi_file(tmp_path))
    assert rig.joint_names == ARM_JOINTS
    assert review_file(tmp_path / "kiwi.json").verdict == "ok"
    bench, packets = simulated_bus(rig), []
    send = bench.port.write
    monkeypatch.setattr(bench.port, "write", lambda data: (packets.append(data), send(data)))
    Run(rig, WIGGLE, bench=bench, rate_hz=25).start().to_end().assert_parked()
    addressed = set()
    for _, _, servo_id, _, instruction, *parameters, _ in packets:
        if instruction == 0x83:  # sync write: address, size, then an ID before each value
            addressed.update(parameters[2 :: parameters[1] + 1])
        elif instruction == 0x82:  # sync read: address, size, IDs
            addressed.update(parameters[2:])
        else:
            addressed.add(servo_id)
    assert addressed == {1, 2, 3, 4, 5, 6}


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"folded_deg": 85, "range_deg": [-20, 20]}, "folded_deg 85 is far outside the range"),
        ({"zero_count": 100, "ready_deg": -15}, "ready pose lies across the encoder's seam"),
    ],
)
def test_a_pose_that_a_joint_cannot_reach_is_refused(tmp_path, keys, words):
    with pytest.raises(FileError, match=words):
        load_rig(write_rig(tmp_path, joints=with_keys("Hip", **keys)))


def test_a_range_beyond_the_models_is_a_caveat(tmp_path):
    rig = load_rig(write_rig(tmp_path, joints=with_keys("knee", range_deg=[-30, 110])))
    assert rig.caveats() == ["knee: range_deg goes beyond the joint's limits in the model"]


@pytest.mark.parametrize(
    ("form", "edit"),
    [
        ("urdf", (f'revolute"><limit lower="0.0" upper="{np.radians(110)}"', 'continuous"><limit')),
        ("mjcf", ('range="0 110"', "")),
    ],
)
def test_a_joint_without_limits_is_named_and_needs_a_range_on_hardware(tmp_path, form, edit):
    rig = load_rig(write_rig(tmp_path, form, edit=edit))
    assert np.degrees(rig.joints[1].range_rad) == pytest.approx([-180, 180])
    (caveat,) = rig.caveats()
    assert caveat.startswith("knee: the model gives the joint no limits")
    assert "±180°" in caveat
    assert "knee" in rig.hardware_refusal()
    findings = review_file(tmp_path / "small.yaml").findings
    assert [each.topic for each in findings if each.is_warning] == ["range", "hardware"]
    joints = with_keys("knee", range_deg=[-180, 180])
    stated = load_rig(write_rig(tmp_path, form, joints=joints, edit=edit))
    assert (stated.caveats(), stated.hardware_refusal()) == ([], None)
