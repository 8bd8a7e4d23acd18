"""What happens to real logs: a lost degree sign, an open quote, 0-360° and a killed logger."""

import json

import numpy as np
import pytest
from importing import notes_of, read_all, read_one
from test_import_bam import LOG
from test_import_lerobot import values, write_data_set
from test_import_sage import CONTROL, STATE

from so_bench.errors import BenchError, FileError
from so_bench.recording.case import CaseMaker
from so_bench.recording.importers.samples import ARM_JOINTS

TIME_S = np.arange(200) / 100
# Under 6.28°, so that nothing but the heading tells degrees from radians.
GOAL_DEG, POSITION_DEG = 5 * np.sin(5 * TIME_S), 4.9 * np.sin(5 * TIME_S - 0.2)
HEADINGS = "time,goal_deg,position_deg"


def lines(goal=GOAL_DEG, position=POSITION_DEG, form="{:.2f},{:.3f},{:.3f}"):
    return [
        form.format(*map(float, row)) + "\n" for row in zip(TIME_S, goal, position, strict=True)
    ]


@pytest.fixture
def table(tmp_path):
    def table(headings, rows, encoding="utf-8"):
        (tmp_path / "run.csv").write_text(f"{headings}\n{''.join(rows)}", encoding=encoding)
        return tmp_path / "run.csv"

    return table


def assert_is_clean(recording, samples=200):
    assert np.degrees(recording.goal[:, 0]) == pytest.approx(GOAL_DEG[:samples], abs=1e-3)
    assert np.degrees(recording.position[:, 0]) == pytest.approx(POSITION_DEG[:samples], abs=1e-3)


@pytest.mark.parametrize("headings", ["t,goal ({0}),position ({0})", "t,goal,position\ns,{0},{0}"])
@pytest.mark.parametrize(
    ("sign", "encoding"),
    [("°", "cp1252"), ("º", "cp1252"), ("°", "utf-16"), ("˚", "utf-8"), ("Â°", "utf-8")],
)
def test_a_degree_sign_is_read_however_it_was_typed_and_saved(table, headings, sign, encoding):
    assert_is_clean(read_one(table(headings.format(sign), lines(), encoding)))


@pytest.mark.parametrize("unit", ["(\ufffd)", "\ufffd", "(?)", "()", "[-]", "(')", "(mrad)", "rev"])
def test_a_unit_that_is_not_understood_is_not_taken_for_radians(table, unit):
    with pytest.raises(FileError, match=r"the unit .* of .goal .* is not understood"):
        read_one(table(f"time,goal {unit},position {unit}", lines()))
    with pytest.raises(FileError, match=r"the unit .* does not suit the column 'goal'"):
        read_one(table(f"time,goal,position\ns,{unit},{unit}", lines()))


@pytest.mark.parametrize("encoding", ["mac_roman", "cp850", "shift_jis"])
def test_a_degree_sign_in_another_encoding_is_named(table, encoding):
    with pytest.raises(FileError, match="is not understood"):
        read_one(table("time,goal (°),position (°)", lines(), encoding))


@pytest.mark.parametrize("closed_at", [None, 100, 150])
@pytest.mark.parametrize("form", ["{},{}\n", "{1},{0}\n"], ids=["note last", "note first"])
def test_an_open_quote_swallows_no_row(table, form, closed_at):
    notes = {99: '"bumped it', closed_at: 'the 5" arm'}
    rows = [form.format(row.strip(), notes.get(k, "")) for k, row in enumerate(lines())]
    with pytest.raises(FileError, match="line 101: a quote is left open"):
        read_one(table(form.format(HEADINGS, "note").strip(), rows))


def test_a_note_may_run_over_several_lines(table):
    rows = lines()
    rows[99] = rows[99].strip() + ',"bumped it, twice,\nat 1.5 s"\n'
    assert_is_clean(read_one(table(f"{HEADINGS},note", rows)))


def test_an_open_quote_swallows_no_row_of_a_motion(tmp_path):
    (tmp_path / "control.csv").write_text(CONTROL)
    heading, first, second = STATE.splitlines()
    rows = f'{heading},note\n{first}\n{second},"oops\n{second.replace("20005", "40005")}\n'
    (tmp_path / "state_motor.csv").write_text(
        rows.replace('"[', "[").replace(']"', "]").replace(", ", " ")
    )
    with pytest.raises(FileError, match="line 3: a quote is left open"):
        read_one(tmp_path)


@pytest.mark.parametrize("wrapped", ["goal position", "goal", "position"])
def test_angles_that_wrap_at_360_are_read_as_signed(table, wrapped):
    columns = {"goal": GOAL_DEG, "position": POSITION_DEG}
    recording = read_one(table(HEADINGS, lines(**{k: columns[k] % 360 for k in wrapped.split()})))
    assert_is_clean(recording)
    assert "wrap from 360° to 0°" in notes_of(recording)


def test_a_bam_log_that_wraps_is_read_as_signed(tmp_path):
    angles = np.radians([GOAL_DEG % 360, POSITION_DEG % 360])
    keys = ("timestamp", "goal_position", "position")
    entries = [dict(zip(keys, row, strict=True)) for row in zip(TIME_S, *angles, strict=True)]
    (tmp_path / "log.json").write_text(json.dumps(LOG | {"entries": entries}))
    assert_is_clean(read_one(tmp_path / "log.json"))


@pytest.mark.parametrize("zero_deg", [180, 330])
def test_angles_from_0_to_360_that_do_not_show_their_zero_are_refused(table, zero_deg):
    recording = read_one(table(HEADINGS, lines(GOAL_DEG + zero_deg, POSITION_DEG + zero_deg)))
    with pytest.raises(BenchError, match="logged as 0-360°"):
        CaseMaker("pendulum").make(recording)


def test_an_arm_whose_zero_is_at_180_is_refused(table):
    headings = "time" + "".join(f",{name}.goal_deg,{name}.position_deg" for name in ARM_JOINTS)
    rows = lines(GOAL_DEG + 180, POSITION_DEG + 180, "{0}" + ",{1},{2}" * 6)
    with pytest.raises(BenchError, match=r"shoulder_pan goes far beyond.*0-360°"):
        CaseMaker("so101").make(read_one(table(headings, rows)))


def test_a_pendulum_that_is_really_lifted_past_the_top_keeps_its_angles(table):
    recording = read_one(table(HEADINGS, lines(100 * TIME_S, 100 * TIME_S)))
    recording = CaseMaker("pendulum").make(recording).recording
    assert np.degrees(recording.position[-1, 0]) == pytest.approx(199)
    assert "goes far beyond its range" in notes_of(recording)


@pytest.mark.parametrize("zero_deg", [0, 180])
def test_a_data_set_from_0_to_360_is_not_taken_for_old_degrees(tmp_path, zero_deg):
    state = values("degrees")
    state[:, :5] = (state[:, :5] + zero_deg) % 360
    with pytest.raises(FileError, match="from 0 to 360°"):
        read_all(write_data_set(tmp_path, state))


@pytest.mark.parametrize(
    "form",
    [
        "{:.2f},{:.3f},{:.3f}",
        "{:.18e} {:.18e} {:.18e}",
        '"{:.2f}","{:.3f}","{:.3f}"',
        "2025-01-31T12:00:{:06.3f},{:.3f},{:.3f}",
    ],
)
def test_a_last_line_that_is_cut_anywhere_is_dropped_with_a_note(table, form):
    *rows, last = lines(form=form)
    headings = HEADINGS.replace(",", " ") if " " in form else HEADINGS
    for length in range(2, len(last.rstrip('"\n'))):
        recording = read_one(table(headings, [*rows, last[:length]]))
        assert_is_clean(recording, 199)
        assert "dropped the last line" in notes_of(recording)


def test_a_cut_in_a_number_of_any_length_never_leaves_a_wrong_one(table):
    *rows, last = lines(form="{},{},{}")
    for length in range(1, len(last)):
        recording = read_one(table(HEADINGS, [*rows, last[:length]]))
        assert_is_clean(recording, 199 if "dropped the last" in notes_of(recording) else 200)


@pytest.mark.parametrize(
    ("heading", "cell", "cut"), [("torque_enable", "true", "tr"), ("time_ms", "{}", "29")]
)
def test_a_cut_word_or_whole_number_is_dropped(table, heading, cell, cut):
    headings = f"{'n' if 'time' in heading else 'time'},goal_deg,position_deg,{heading}"
    cells = [*(cell.format(1000 + 10 * k) + "\n" for k in range(199)), cut]
    rows = [f"{row.strip()},{each}" for row, each in zip(lines(), cells, strict=True)]
    assert_is_clean(read_one(table(headings, rows)), 199)


def test_the_zero_bytes_of_a_power_cut_are_no_row(table):
    assert_is_clean(read_one(table(HEADINGS, [*lines(), "\0" * 500])))


@pytest.mark.parametrize("form", ["{:.2f},{:.3f},{:.3f}", "{},{},{}", "{0},{1},{2},{0}"])
def test_a_whole_last_line_needs_no_line_end(table, form):
    recording = read_one(table(f"{HEADINGS},n", "".join(lines(form=form)).strip()))
    assert_is_clean(recording)
    assert "dropped" not in notes_of(recording)


def test_a_motion_that_is_cut_anywhere_in_its_last_line_keeps_the_rest(tmp_path):
    (tmp_path / "control.csv").write_text(CONTROL)
    last = STATE.splitlines()[-1].replace("20005", "40005")
    for length in range(1, len(last) - 1):
        (tmp_path / "state_motor.csv").write_text(STATE + last[:length])
        recording = read_one(tmp_path)
        assert recording.time_s.tolist() == [0, 0.02]
        assert "state_motor.csv: dropped the last line" in notes_of(recording)


@pytest.mark.parametrize("length", [0, 4, 900])
def test_a_data_set_whose_last_file_is_cut_keeps_its_other_episodes(tmp_path, length):
    write_data_set(tmp_path, values("degrees"), version="v2.1")
    last = tmp_path / "data/chunk-000/episode_000001.parquet"
    last.write_bytes(last.read_bytes()[:length])
    assert "left out episode_000001.parquet" in notes_of(read_one(tmp_path))
