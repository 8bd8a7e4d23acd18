import json

import pytest

from so_bench.errors import FileError
from so_bench.model.parameters import load_model

M3 = {"model": "m3", "actuator": "sts3215", "kt": 1.2, "R": 2.5, "armature": 0.02}
M3 |= {"friction_base": 0.05, "friction_viscous": 0.03, "load_friction_base": 0.1}


def load(tmp_path, content):
    (tmp_path / "model.json").write_text(json.dumps(content))
    return load_model(str(tmp_path / "model.json"))


def test_a_model_file_reads_back(tmp_path):
    model = load(tmp_path, M3)
    assert model.servo.load_friction_motor == model.servo.load_friction_external == 0.1
    assert load(tmp_path, model.model_dump(mode="json")) == model


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"actuator": "xl330"}, "unknown actuator 'xl330'"),
        ({"model": "m7"}, "unknown BAM model 'm7'"),
        ({"model": "m4"}, "m4 needs friction_stribeck"),
        ({"frction_base": 1}, "did you mean 'friction_base'"),
        ({"R": 0}, "resistance"),
        ({"kt": float("nan")}, "kt"),
    ],
)
def test_a_bad_bam_file_is_named(tmp_path, change, message):
    with pytest.raises(FileError, match=f"model.json.*{message}"):
        load(tmp_path, M3 | change)


def test_a_model_without_a_motor_or_from_a_later_release_is_refused(tmp_path):
    content = {"name": "x", "law": "bam", "supply_v": 12, "servo": {"armature": 0.02}}
    with pytest.raises(FileError, match="needs 'kt'"):
        load(tmp_path, content)
    with pytest.raises(FileError, match="upgrade"):
        load(tmp_path, content | {"format": 99})


def test_a_model_on_a_5_v_supply_says_it_is_extrapolated():
    model = load_model("sts3215-7v4")
    assert "extrapolated" in model.caveats(5.0)[0]
    assert model.caveats(7.2) == []
