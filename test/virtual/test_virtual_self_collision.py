import numpy as np
import pytest
from virtual_bench import Bench

from so_bench.rig.clearance import ClearanceChecker

pytestmark = pytest.mark.parametrize("kind", ["so101", "so100"])


def ready(bench):
    return np.array([joint.ready_rad for joint in bench.rig.joints])


def links_touch(bench):
    plant = bench.servos.mechanics.plant
    pressed = plant.data.contact.geom[plant.data.contact.efc_address >= 0]
    return any(plant.model.geom("table").id not in pair for pair in pressed)


def test_the_gripper_stops_at_the_arm_s_own_shoulder(kind):
    bench = Bench(kind)
    checker, goal = ClearanceChecker(bench.rig), np.radians([0, -10, 92, 90, 0, 0])
    assert checker.check(goal).overlap_m > 0.015
    bench.go_to(ready(bench), 1.0)
    bench.go_to(goal)
    assert 0 < checker.check(bench.servos.position_rad).overlap_m < 0.003
    assert links_touch(bench)
    bench.go_to(ready(bench), 1.0)
    assert np.degrees(np.abs(bench.servos.position_rad - ready(bench))).max() < 5


@pytest.mark.parametrize("faults", [(), ("outside_limits,joint=elbow_flex",)])
def test_resting_unfolding_and_folding_touch_nothing(kind, faults):
    bench = Bench(kind, *faults)
    rest = bench.servos.position_rad
    for share in np.r_[0:1:15j, 1:0:15j]:
        assert not links_touch(bench)
        bench.go_to(rest + share * (ready(bench) - rest), 0.04)
    assert not links_touch(bench)
