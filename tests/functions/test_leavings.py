"""What a training leaves: its output, its files, its provenance, and a way to run it again."""

import json
import logging
import os
import subprocess
import sys
from pathlib import Path
from types import FunctionType, SimpleNamespace

import mlflow
import pytest

import san_search
from san_search.functions.worker.output import STDOUT, Output
from san_search.record import output_log
from san_search.record.output_log import OutputLog
from san_search.support import kept_files, user_code
from san_search.support.masking import mask_code
from tests.functions.training import UNIT, finished, project, trainer_of
from tests.helpers import cli
from trainables.messages import Report
from trainables.trainer import Failed

SPACE = {"trainable": "mine:train", "mode": "max", "repeats": 0, "space": {"x": UNIT}, "settings": {"x": 0.5}}
KEY = "made-up-key-12345"
#: A function with only these globals travels without this module, which would import torch.
NEEDED = ("sys", "os", "logging", "subprocess", "Path", "SimpleNamespace")


@pytest.fixture(autouse=True)
def own_modules():
    with user_code.forgotten_afterwards():
        yield


@pytest.mark.mlflow
def test_output_and_traceback_are_kept_masked_and_reach_mlflow(store, tmp_path):
    source = """
        def train(config):
            print("x is", config["x"], "\\x1b[2J", config["api_key"])
            return 1 / (config["x"] - 1)
    """
    space = project(tmp_path, SPACE | {"start": [{"x": 1}]}, mine=source)
    result = san_search.run(space, settings={"api_key": KEY}, trials=2, name="loud")
    assert san_search.logs("loud", 0)["output"] == "x is 0.5 \x1b[2J ***\n"
    shown = cli("logs", "loud", "Trial-1")
    assert shown.stdout.startswith('x is 1  ***\nTraceback (most recent call last):\n  File "' + str(tmp_path))
    assert "trial-1 is FAIL: ZeroDivisionError" in shown.stderr
    client = mlflow.MlflowClient(f"sqlite:///{store}/mlflow.db")
    (run,) = client.search_runs([client.get_run(result["mlflow_run"]).info.experiment_id], "tags.key = 'trial-1'")
    assert "ZeroDivisionError" in Path(client.download_artifacts(run.info.run_id, "output.log", tmp_path)).read_text()
    with pytest.raises(san_search.InputError, match="has no trial-7; it has trial-0 to trial-1"):
        san_search.logs("loud", 7)


def test_a_secret_that_arrives_in_two_pieces_is_masked():
    output = Output([KEY])
    output.add(STDOUT, f"one\nkey {KEY[:9]}".encode())
    assert [output.take(is_last=False), output.take(is_last=False)] == ["one\n", "key "]
    output.add(STDOUT, f"{KEY[9:]}\nwaiting for it".encode())
    assert [output.take(False), output.take(False), output.take(True)] == ["***\n", "waiting for ", "it"]


@pytest.mark.parametrize(
    "form",
    ['+SECRET_KEY   = "{}"', '+API_KEY = (\n+    "{}"\n+)', "-os.environ['HF_TOKEN'] = '{}'", "+  password: {}"],
)
def test_a_secret_in_changed_code_is_masked(form):
    assert mask_code(form.format(KEY) + "\n+name = 'as-it-is'") == form.format("***") + "\n+name = 'as-it-is'"


def test_a_long_output_keeps_its_start_and_its_end_also_for_a_follower(tmp_path, monkeypatch):
    monkeypatch.setattr(output_log, "PART_BYTES", 101)
    writer, follower, lines = OutputLog(tmp_path), OutputLog(tmp_path), [f"é{number}\n" for number in range(500)]
    followed = "".join(writer.append(line) or follower.read() for line in lines)
    kept = OutputLog(tmp_path).read()
    assert followed == "".join(lines) and sum(path.stat().st_size for path in tmp_path.glob("*.log")) <= 303
    assert kept.startswith("".join(lines[:20])) and kept.endswith("".join(lines[-15:])) and "MB are left out" in kept


def test_a_loser_keeps_its_small_files_and_the_winner_all(store, monkeypatch):
    def train(config):
        folder = Path(os.environ["SAN_SEARCH_TRIAL_FOLDER"])
        (folder / "plots").mkdir()
        (folder / "plots/small").write_bytes(b"1" * 50)
        (folder / "large").write_bytes(b"1" * 500)
        (folder / "link").symlink_to("/etc/passwd")
        return config["x"]

    monkeypatch.setattr(kept_files, "MOST_BYTES_OF_A_LOSER", 100)
    best = san_search.run({"x": UNIT}, trainable=train, mode="max", trials=6, repeats=0, name="sizes")["best"]
    trials = store / "searches/sizes/trials"
    assert len(list(trials.glob("*/files/plots/small"))) == 6 and not list(trials.glob("*/files/link"))
    assert list(trials.glob("*/files/large")) == [Path(best["folder"], "large")]


def test_the_output_of_a_crash_and_of_a_library_written_in_c_is_kept():
    def train(config):
        import ctypes

        os.write(1, b"from C\n")
        ctypes.string_at(0)

    trainer = trainer_of(train, here=False)
    with pytest.raises(Failed, match="its process was ended by signal 11") as caught:
        finished(trainer)
    printed = trainer.completed(Report(failure=""), may_win=False).output
    trainer.close()
    assert caught.value.may_pass and printed.startswith("from C\nFatal Python error") and "in train" in printed


def test_a_process_is_kept_between_trainings_until_it_leaks():
    def train(config):
        vars(sys).setdefault("kept", []).append(b"1" * 10**6 * int(os.environ["SAN_SEARCH_TRIAL"]))
        return {"loss": os.getpid(), "hidden": os.environ.get("CUDA_VISIBLE_DEVICES") == "", "flags": len(sys.argv) - 1}

    def run(megabytes):
        trainer = finished(trainer_of(train, here=False, key=str(megabytes), hides_gpus=True))
        trainer.close()
        return trainer.outcome()["metrics"]

    found = [run(megabytes) for megabytes in (0, 0, 150, 150, 0)]
    processes = [it["loss"] for it in found]
    assert len(set(processes[:4])) == 1 and processes[4] != processes[0]
    assert (found[0]["hidden"], found[0]["flags"]) == (1, 0)


def starts_once(config):
    if vars(sys).setdefault("started", config) is not config:
        raise RuntimeError("it has been initialised already")


def leaves_a_log(config):
    logging.basicConfig(filename=Path(os.environ["SAN_SEARCH_TRIAL_FOLDER"], "log"))


def leaves_a_process(config):
    vars(sys)["helper"] = subprocess.Popen(["sleep", "999"])


def leaves_a_run(config):
    sys.modules["wandb"] = SimpleNamespace(run=config)


@pytest.mark.parametrize("step", [starts_once, leaves_a_log, leaves_a_process, leaves_a_run, id])
def test_no_training_inherits_the_state_that_another_has_left(step):
    step = step if step is id else FunctionType(step.__code__, {name: globals()[name] for name in NEEDED})

    def train(config):
        step(config)
        return os.getpid()

    def run():
        trainer = finished(trainer_of(train, here=False, reuses_process=step is not id))
        trainer.close()
        return trainer.outcome()["loss"]

    assert len({run(), run(), run()}) == 3


def test_a_module_that_parses_its_arguments_sees_none_of_ours(tmp_path, monkeypatch):
    source = """
        import argparse
        parser = argparse.ArgumentParser()
        parser.add_argument("--epochs", type=int, default=3)
        on_top = parser.parse_args()

        def train(config):
            return on_top.epochs * parser.parse_args().epochs
    """
    monkeypatch.setattr(sys, "argv", ["san-search", "run", "--epochs", "7"])
    assert san_search.run(project(tmp_path, SPACE, mine=source), trials=1)["best"]["score"] == 9


def test_replay_says_whether_the_score_is_the_same_and_changes_no_record(store, tmp_path):
    source = """
        import os, pathlib
        def train(config):
            pathlib.Path(os.environ["SAN_SEARCH_TRIAL_FOLDER"], "model").write_text(str(os.getpid()))
            for epoch in range(9):
                yield config["x"] + float(pathlib.Path(__file__).with_name("drift").read_text())
    """
    (tmp_path / "drift").write_text("0")
    trials = san_search.run(project(tmp_path, SPACE, mine=source), trials=20, name="again")["trials"]
    journal = (store / "searches/again/optuna.journal").read_bytes()
    pruned = next(trial for trial in trials if trial["state"] == "PRUNED")
    assert san_search.replay("again", pruned["number"])["same"]
    assert Path(san_search.replay("again", 0)["folder"], "model").read_text() == str(os.getpid())
    (tmp_path / "drift").write_text("1")
    replayed = json.loads(cli("replay", "again", 0, "--json", cwd="/").stdout)
    assert (replayed["same"], replayed["score"], replayed["recorded_score"]) == (False, 1.5, 0.5)
    assert (store / "searches/again/optuna.journal").read_bytes() == journal


def test_replay_stops_at_a_breakpoint(tmp_path):
    source = (
        "import os\ndef train(config):\n    if 'DEBUG' in os.environ:\n        breakpoint()\n    return config['x']"
    )
    san_search.run(project(tmp_path, SPACE, mine=source), trials=1, name="debugged")
    shown = cli("replay", "debugged", 0, input="p config['x'] * 84\nc\n", env=os.environ | {"DEBUG": "1"})
    assert "(Pdb) 42.0" in shown.stderr and "result        the same" in shown.stdout


def test_a_search_records_its_origin_and_notices_a_change_in_an_imported_module(store, tmp_path, capsys):
    def git(*arguments):
        command = ["git", "-c", "user.name=a", "-c", "user.email=a@example.org", *arguments]
        return subprocess.run(command, cwd=tmp_path, check=True, capture_output=True, text=True).stdout.strip()

    source = "def train(config):\n    import its_helper\n    return its_helper.SCALE * config['x']"
    space = project(tmp_path, SPACE, mine=source, its_helper="SCALE = 1\n", unrelated="")
    git("init"), git("add", "*.py"), git("commit", "-m", "first")
    (tmp_path / "its_helper.py").write_text(f"SCALE = 2\nAPI_KEY = '{KEY}'\n")
    (tmp_path / "unrelated.py").write_text("private = 1\n")
    origin = san_search.run(space, trials=1, name="traced")["provenance"]
    assert (origin["commit"], origin["uncommitted"]) == (git("rev-parse", "HEAD"), ["its_helper.py"])
    assert origin["user"] and origin["packages"]["mlflow"] == mlflow.__version__
    diff = (store / "searches/traced/uncommitted.diff").read_text()
    assert "+SCALE = 2\n+API_KEY = '***'" in diff and "private" not in diff

    (tmp_path / "unrelated.py").write_text("private = 2\n")
    san_search.run(space, trials=2, name="traced")
    assert "changed" not in capsys.readouterr().err
    (tmp_path / "its_helper.py").write_text("SCALE = 3\n")
    san_search.run(space, trials=3, name="traced")
    assert "its_helper.py has changed since traced began" in capsys.readouterr().err
