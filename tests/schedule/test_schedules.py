import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from datetime import UTC, datetime, timedelta
from pathlib import Path

import mlflow
import pytest

import san_search
from san_search.analysis.changes import compare_sweeps
from san_search.record.store import Store
from san_search.schedule.occurrences import tick
from san_search.schedule.stored import Schedule, locked
from san_search.tracking.connection import tracking_uri
from tests.cli.in_process import cli
from tests.helpers import COMMAND, ROOT, reviews, wait_for, write_space
from tests.playing import planned, play


@pytest.fixture
def add(tmp_path, monkeypatch):
    """Adds a schedule by relative paths, and then leaves their folder."""
    reviews(labelled=300).to_pandas().to_csv(tmp_path / "rows.csv")
    write_space(tmp_path / "s.yaml", {"gamma": {"choices": [0.5]}}, {"rplr_epochs": 3}, seeds=3)

    def add(**options):
        with monkeypatch.context() as inside:
            inside.chdir(tmp_path)
            return san_search.schedule_add("night", "s.yaml", data="rows.csv", **{"cron": "0 2 * * *"} | options)

    return add


def after(days, store):
    return tick(Store(store), lambda: datetime.now(UTC) + timedelta(days=days), False)


@pytest.mark.fault
def test_occurrences_resume_catch_up_read_afresh_and_tell_of_changes(add, store, tmp_path):
    add(notify="cat >> notices", timezone="Asia/Tokyo")
    with subprocess.Popen([*COMMAND, "schedule", "now", "night"], stderr=subprocess.DEVNULL) as killed:
        wait_for(lambda: list(store.glob("searches/*/history.jsonl")))
        assert after(3, store) == {"ran": [], "busy": ["night"]}
        killed.kill()
    (begun,) = san_search.schedule_list()["schedules"][0]["occurrences"]
    assert begun["state"] == "interrupted"
    (first,) = san_search.schedule_tick()["ran"][:1]
    assert (first["sweep"], first["state"]) == (begun["sweep"], "finished") and not (tmp_path / "notices").exists()
    assert [run["state"] for run in san_search.show(first["sweep"])["runs"]] == ["COMPLETE"] * 6

    rows = reviews(labelled=300).to_pandas()
    rows.assign(text=rows["text"].sample(frac=1, random_state=0).to_numpy()).to_csv(tmp_path / "rows.csv")
    (second,) = after(10, store)["ran"]
    assert second["time"].endswith("T02:00:00+09:00") and after(10, store)["ran"] == []
    changes = second["changes"]
    assert changes["previous"] == first["sweep"] and changes["data_changed"] and changes["score"]["high"] < -0.1
    assert json.loads((tmp_path / "notices").read_text())["changes"] == changes
    assert "the dev score moved" in Path(second["report"]).read_text()
    assert "the dev score moved" in cli("schedule", "list").stdout
    client = mlflow.MlflowClient(tracking_uri(Store(store)))
    sweeps = client.search_runs([client.get_experiment_by_name("night").experiment_id], "tags.role = 'sweep'")
    assert [run.data.tags.get("changed") for run in sweeps] == ["true", None]


def test_a_failure_is_told_once_and_the_next_occurrence_still_comes(add, store, tmp_path):
    add(notify="cat >> notices; exit 3")
    (tmp_path / "rows.csv").unlink()
    assert [len(after(days, store)["ran"]) for days in (1, 1, 2)] == [1, 0, 1]
    notices = [json.loads(line) for line in (tmp_path / "notices").read_text().splitlines()]
    assert [(each["state"], "no such file" in each["error"]) for each in notices] == [("failed", True)] * 2
    documented = re.findall(r"`(\w+)`", (ROOT / "docs/schedule.md").read_text().partition("one line of JSON")[2])
    assert notices[0].keys() == set(documented) - {"tick"}
    assert "exited with 3" in cli("schedule", "list").stdout


def test_mistakes_are_refused_when_adding_and_a_running_schedule_is_not_removed(add, store):
    with pytest.raises(san_search.InputError, match="did you mean 'gamma'"):
        add(settings={"gama": 1})
    with pytest.raises(san_search.InputError, match="unknown argument 'seperator'"):
        add(seperator=";")
    add()
    with pytest.raises(san_search.InputError, match="already"):
        add()
    with locked(Store(store), "night"), pytest.raises(san_search.InputError, match="running now"):
        san_search.schedule_remove("night")
    san_search.schedule_remove("night")
    assert san_search.schedule_list()["schedules"] == []


def test_a_damaged_schedule_hides_no_other_and_no_password_reaches_the_crontab(add, store, monkeypatch):
    add()
    (store / "schedules/broken.json").write_text("{")
    found = san_search.schedule_list()
    assert len(found["schedules"]) == 1 and "broken.json is damaged" in found["errors"][0]
    monkeypatch.setenv("MLFLOW_TRACKING_URI", "http://me:word@127.0.0.1")
    with pytest.raises(san_search.InputError, match="holds a password"):
        san_search.schedule_install(write=False)


def test_a_moved_best_range_and_a_changed_verdict(store, tmp_path):
    space = write_space(tmp_path / "s.yaml", {"gamma": {"choices": [0.5, 1]}, "lambda_adv": {"choices": [1]}})

    def swept(name, slope, harm):
        with planned(store, space, "sweep", name) as plan:
            play(plan, lambda run: [0.8 + slope * (run.params["gamma"] - 0.9) - harm * (run.params["lambda_adv"] == 1)])
        return plan.record

    old, new = swept("old", 0.1, 0), swept("new", -0.1, 0.1)
    found = compare_sweeps(old, new)
    assert found["best_ranges"] == {"gamma": {"before": [1], "after": [0.5]}} and not found["score"]["moved"]
    assert (
        found["verdicts"] == {"lambda_adv": {"before": "flat", "after": "matters", "beyond_noise": True}}
        and found["changed"]
    )
    assert not compare_sweeps(old, old)["changed"]
    with planned(store, space, "sweep", "noisy") as plan:
        play(
            plan,
            lambda run: [
                0.8
                + 0.1 * (run.params["gamma"] - 0.9)
                + (run.params["lambda_adv"] == 1) * (-1) ** run.place["repeat"] / 100
            ],
        )
    found = compare_sweeps(old, plan.record)
    assert found["verdicts"]["lambda_adv"]["after"] == "unclear" and not found["changed"]


@pytest.mark.cron
@pytest.mark.skipif(not shutil.which("cron") or os.geteuid(), reason="needs cron, and root for a mount namespace")
def test_a_real_cron_daemon_runs_it(add, store, tmp_path, monkeypatch):
    """The daemon sees empty crontabs and its own process table, so the machine's are not touched."""
    monkeypatch.setenv("SAN_SEARCH_STORE", str(odd := tmp_path / "it's 100% #1"))
    add()
    schedule = Schedule.load(Store(odd), "night")
    schedule.served_until = (datetime.now(UTC) - timedelta(days=3)).isoformat()
    schedule.save(Store(odd))
    install = shlex.join([sys.executable, "-m", "san_search", "schedule", "install"])
    script = f"""
        set -e
        for folder in /var/spool/cron/crontabs /etc/cron.d /run; do mount -t tmpfs none $folder; done
        mount --bind /dev/null /etc/crontab
        ip link set lo up
        echo '0  0 1 1 * true # mine' | crontab -
        {install}; {install}
        crontab -l > crontab
        cron
        until grep -qsE "^(finished|failed|error|Traceback)" "$SAN_SEARCH_STORE"/*/tick.log; do sleep 1; done
    """
    private = ["unshare", "--mount", "--net", "--pid", "--fork", "--kill-child", "--mount-proc"]
    subprocess.run([*private, "bash", "-c", script], cwd=tmp_path, check=True, timeout=300)
    lines = (tmp_path / "crontab").read_text().splitlines()
    assert lines == ["0  0 1 1 * true # mine", san_search.schedule_install(write=False)["entry"]]
    assert [each["state"] for each in san_search.schedule_list()["schedules"][0]["occurrences"]] == ["finished"]


def test_the_crontab_entry_carries_what_is_no_secret_and_says_what_to_do_about_the_rest(store, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    given = {"MLFLOW_TRACKING_URI": "sqlite:///runs.db", "HF_HOME": "models", "AWS_PROFILE": "my lab"}
    given |= {"MLFLOW_TRACKING_SERVER_CERT_PATH": "ca.pem", "MLFLOW_TRACKING_TOKEN": "s3cret"}
    for name, value in given.items():
        monkeypatch.setenv(name, value)
    monkeypatch.setattr("sys.executable", str(python := tmp_path / "python"))
    python.write_text("#!/bin/sh\nenv\n")
    python.chmod(0o700)
    first = san_search.schedule_install(write=False)
    assert "s3cret" not in str(first) and any("MLFLOW_TRACKING_TOKEN=... into" in note for note in first["notes"])
    (store / "schedules/secrets.env").write_text("MLFLOW_TRACKING_TOKEN=s3cret\n")
    (store / "schedules/secrets.env").chmod(0o640)
    with pytest.raises(san_search.InputError, match="chmod 600"):
        san_search.schedule_install(write=False)
    (store / "schedules/secrets.env").chmod(0o600)
    second = san_search.schedule_install(write=False)
    assert "s3cret" not in str(second) and len(second["notes"]) == len(first["notes"]) - 1
    subprocess.run(["/bin/sh", "-c", second["entry"].removeprefix("* * * * * ")], env={}, cwd="/", check=True)
    seen = dict(line.split("=", 1) for line in (store / "schedules/tick.log").read_text().splitlines())
    absolute = {"MLFLOW_TRACKING_URI": f"sqlite:///{tmp_path}/runs.db", "HF_HOME": f"{tmp_path}/models"}
    del given["MLFLOW_TRACKING_TOKEN"]
    assert (given | absolute | {"MLFLOW_TRACKING_SERVER_CERT_PATH": f"{tmp_path}/ca.pem"}).items() <= seen.items()
