import mujoco
import pytest

ARM = """<mujoco><!-- mine -->
<worldbody><body><joint name="left/elbow_flex"/><geom size="0.02" pos="0.1 0 0"/></body></worldbody>
<actuator><position joint="left/elbow_flex" kp="998"/></actuator></mujoco>"""


def test_the_users_file_gets_the_servo_and_is_never_overwritten(cli, tmp_path):
    source, out = tmp_path / "arm.xml", tmp_path / "fitted.xml"
    source.write_text(ARM)
    command = "export", "sts3215-7v4", "--format", "mjcf", "--into", source, "--out"
    assert cli(*command, out)[0] == 0
    assert "<!-- mine -->" in out.read_text()
    kp = mujoco.MjModel.from_xml_path(str(out)).actuator_gainprm[0, 0]
    assert kp == pytest.approx(10.6, rel=0.3)
    assert (cli(*command, source)[0], source.read_text()) == (2, ARM)
