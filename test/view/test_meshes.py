"""The maker's meshes on the shipped arms."""

import contextlib
import time

import numpy as np
import pytest

from so_bench.errors import BenchError
from so_bench.rig.load import load_rig
from so_bench.view.geometry import placement
from so_bench.view.meshes import MeshDownload, place_meshes

STL_TRIANGLE = np.dtype([("normal", "<f4", 3), ("corners", "<f4", (3, 3)), ("spare", "<u2")])


def outside_boxes_m(rig, visuals):
    """How far the meshes stick out of the boxes that were fitted around them."""
    worst_m = 0
    for link, visual in zip(rig.description.links, visuals, strict=True):
        for mesh in visual.parts:
            points = np.fromfile(mesh.file, STL_TRIANGLE, offset=84)["corners"][::20, 0]
            points = np.c_[points, np.ones(len(points))] @ placement(mesh).T
            beyond_m = [
                np.abs(points @ np.linalg.inv(placement(box))[:3].T) - np.divide(box.size_m, 2)
                for box in link.shapes
            ]
            worst_m = max(worst_m, np.max(beyond_m, axis=2).min(axis=0).max())
    return worst_m


@pytest.mark.slow
def test_the_makers_meshes_land_inside_our_boxes(data_dir):
    rig = load_rig("so101")
    visuals = place_meshes(data_dir / "vendor_model/SO101/so101_new_calib.urdf", rig)
    assert outside_boxes_m(rig, visuals) < 0.0005


@pytest.mark.slow
def test_meshes_with_other_zeros_are_refused(data_dir):
    with pytest.raises(BenchError, match="do not fit"):
        place_meshes(data_dir / "vendor_model/SO101/so101_old_calib.urdf", load_rig("so101"))


def test_without_a_network_the_arm_is_drawn_as_boxes_and_the_user_is_told(tmp_path):
    with contextlib.ExitStack() as stack:
        download = MeshDownload("so101", tmp_path, stack)
        while not download.is_over:
            time.sleep(0.02)
        with pytest.raises(BenchError, match=r"boxes.*could not be downloaded.*so_arm101"):
            download.visuals(load_rig("so101"))
