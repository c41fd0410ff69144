"""Stored schedules run with their flags for reading data. Release 0.2.0 wrote `format-2.json`, with absolute paths."""

import json
import shutil
from pathlib import Path

import pytest

import san_search
from tests.cli.in_process import cli
from tests.helpers import ROOT


@pytest.fixture
def rows(tmp_path, monkeypatch):
    """A file that can be read only with flags, and a space for it."""
    monkeypatch.chdir(tmp_path)
    lines = (
        f"{('bad', 'good')[row % 2]}@{('poor', 'fine')[row % 2]} w{row} v{row % 7}@u{row // 2}" for row in range(80)
    )
    Path("rows.csv").write_text("\n".join(lines))
    Path("s.yaml").write_text(json.dumps({"method": "linear", "space": {"max_features": {"choices": [20]}}}))


def sweep_now():
    (ran,) = san_search.schedule_now("nightly")["ran"]
    assert ran["state"] == "finished", ran
    sweep = san_search.show(ran["sweep"])
    assert {run["state"] for run in sweep["runs"]} == {"COMPLETE"}
    return sweep


def test_a_schedule_of_format_1_runs(store, tmp_path):
    (store / "schedules").mkdir(parents=True)
    stored = json.loads((ROOT / "tests/fixtures/format-1/store/schedules/nightly.json").read_text())
    # Its own space is the demo's, which takes too long to sweep.
    (space := tmp_path / "s.yaml").write_text("{data: demo, seeds: 2, space: {gamma: {choices: [0.5]}}}")
    stored["sweep"]["space"] = str(space)
    (store / "schedules/nightly.json").write_text(json.dumps(stored))
    assert stored["format"] == 1 and sweep_now()["settings"]["max_features"] == 60


@pytest.mark.parametrize("stored", [True, False], ids=["format 2", "added now"])
def test_a_schedule_reads_its_data_as_it_was_told_and_finds_its_report_in_a_moved_store(rows, store, stored):
    flags = "--text 2 --label 1 --group 3 --separator @ --no-header"
    if stored:
        (store / "schedules").mkdir(parents=True)
        shutil.copy(Path(__file__).with_name("format-2.json"), store / "schedules/nightly.json")
    else:
        cli(*f"schedule add nightly s.yaml --data rows.csv --cron @daily --seeds 2 {flags}".split())
    command = sweep_now()["command"]
    assert all(f"--{flag.strip()}" in command for flag in flags.split("--")[1:])
    moved = store.rename(store.with_name("moved"))
    (occurrence,) = san_search.schedule_list(store=moved)["schedules"][0]["occurrences"]
    assert Path(occurrence["report"]).is_relative_to(moved) and Path(occurrence["report"]).is_file()
