"""What `so-bench watch` makes of messages."""

import io
import math

from graph_runs import need_ros
from rich.console import Console

need_ros()

from rclpy.time import Time
from std_msgs.msg import Header

from so_bench import msg
from so_bench.cli.watch_table import render
from so_bench.ros.view.snapshot import Health, Snapshot


def state(run_id="a", name="shoulder_lift", **fields):
    readings = {"position": -2.0, "velocity": -4.0, "load": -1.0, "current": 1.5, "voltage": 12.1}
    arrays = {key: [value] for key, value in (readings | {"temperature": 55.0} | fields).items()}
    return msg.BenchState(run_id=run_id, source="virtual", phase="sweeping", name=[name], **arrays)


def divergence(error_deg, time_s=0.0, band_deg=1.0):
    return msg.Divergence(
        header=Header(stamp=Time(nanoseconds=int(time_s * 1e9)).to_msg()),
        run_id="a",
        name=["shoulder_lift"],
        error=[math.radians(error_deg)],
        band_low=[-math.radians(band_deg)],
        band_high=[math.radians(band_deg)],
        scored=[True],
    )


def snapshot_of(first_state, *divergences):
    snapshot = Snapshot()
    snapshot.add_state(first_state, 0.0)
    for each in divergences:
        snapshot.add_divergence(each)
    return snapshot


def screen(snapshot, now_s=0.0):
    console = Console(file=io.StringIO(), width=80, color_system=None)
    console.print(render(snapshot, "/bench", now_s))
    return console.file.getvalue()


def row(snapshot):
    return " ".join(screen(snapshot).splitlines()[3].split())


def test_the_widest_figures_fit_80_columns_and_a_spike_stays_in_the_history():
    errors = [divergence(0), divergence(24, 1.0), divergence(0, 1.1), divergence(-12.5, 1.5)]
    assert row(snapshot_of(state(), *errors)) == (
        "shoulder_lift !-12.50 ±1.00 ········▁·█▅ -114.6 -229 -100 1.50 12.1 55"
    )


def test_what_is_missing_is_a_dash_and_is_not_judged():
    snapshot = snapshot_of(state(position=math.nan), divergence(5, band_deg=math.nan))
    assert row(snapshot).startswith("shoulder_lift 5.00 - ···········█ - ")
    assert "recorder no report" in screen(snapshot)


def test_silence_is_shown_and_a_new_run_starts_afresh():
    snapshot = snapshot_of(state(), divergence(5))
    snapshot.health["recorder"] = Health(0, "bag", {"messages": 3}, 0.0)
    snapshot.add_event(msg.Event(run_id="a", tick=9, text="of the first run"))
    assert "NO DATA for 7 s" in screen(snapshot, 7.0)
    assert "recorder silent for 7 s" in screen(snapshot, 7.0)
    snapshot.add_state(state("b"), 8.0)
    assert row(snapshot).startswith("shoulder_lift - - -114.6")
    assert "event    none yet" in screen(snapshot, 8.0)


def test_a_users_text_is_neither_markup_nor_an_escape_sequence():
    snapshot = snapshot_of(state(name="[/b]:dog:"))
    snapshot.add_event(msg.Event(run_id="a", text="[red]x\x1b[2J"))
    assert row(snapshot).startswith("[/b]:dog: ")
    assert "[red]x [2J" in screen(snapshot)


def test_a_bad_namespace_is_named(cli):
    code, _, err = cli("watch", "--namespace", "a b")
    assert (code, "'a b' is no ROS namespace" in err) == (2, True)
