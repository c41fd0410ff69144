"""Programs that a space names under `command`, and the sweep files of W&B."""

import json
import os
from pathlib import Path

import psutil
import pytest
from hydra.core.override_parser.overrides_parser import OverridesParser
from hypothesis import given, settings
from hypothesis import strategies as st
from omegaconf import OmegaConf

import san_search
from san_search.functions.worker.command_line import command_for
from san_search.functions.worker.printed import metrics_in
from san_search.record.record import Record
from san_search.search.spaces import load_space
from tests.functions.training import UNIT, project

ECHO = "import json, sys; print('got', sys.argv[1:]); print(json.dumps({'dev': {'score': 1}}))"
ONE = {"command": "python main.py", "mode": "max", "repeats": 0, "space": {"x": {"choices": [1]}}}


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        ([], ["--lr=0.1", "--on=False", "--net.name=a b; $(c) {lr}"]),
        (["-l", "{lr}", "--out=${folder}/m"], ["-l", "0.1", "--out=/f/m", "--on=False", "--net.name=a b; $(c) {lr}"]),
        (["{net.name}", "${args_no_boolean_flags}", "{seed}"], ["a b; $(c) {lr}", "--lr=0.1", "7"]),
        (["${args_no_hyphens}"], ["lr=0.1", "on=False", "net.name='a b; $(c) {lr}'"]),
        (["${no_args}"], []),
    ],
)
def test_values_are_passed_as_words_of_their_own(words, expected):
    values = {"lr": 0.1, "on": False, "net.name": "a b; $(c) {lr}", "seed": 7}
    assert command_for(["run", *words], values, {"folder": "/f"}, ["seed"]) == ["run", *expected]


@settings(max_examples=150, derandomize=True, deadline=None)
@given(st.text("a1 ,'\"\\${}[]=:.", max_size=7) | st.sampled_from(["true", "null", "1e3", 1e-5, None, [1, "a,b"]]))
def test_hydra_reads_back_the_very_value(value):
    _, word = command_for(["run", "${args_no_hyphens}"], {"x": value}, {}, ())
    assert OmegaConf.create({"x": OverridesParser.create().parse_override(word).value()}).x == value


@pytest.mark.parametrize(
    ("line", "found"),
    [
        ('{"loss": 1, "a": {"b": 2}}', {"loss": 1, "a/b": 2}),
        ('[rank0]: {"loss": 1e-3}', {"loss": 0.001}),
        ("epoch=3, loss = -1.5e-2 acc=91%", {"epoch": 3, "loss": -0.015, "acc": 91}),
        ("\x1b[32mloss=.5.\x1b[0m", {"loss": 0.5}),
        ("val_loss=2 val/loss=3", {"val_loss": 2, "val/loss": 3}),
        (" 50%|##  | 5/10 [00:01<00:01, 4it/s, loss=0.1]", {}),
        ("loss=1,235.50 speed=31.2it/s a=0,5", {"loss": 1235.5}),
        ("12it [00:01, 4.0it/s, loss=0.1]", {}),
        ('{"loss": "mse", "lr": 1}', {"lr": 1}),
        ("Namespace(loss=0, lr=1)", {}),
        ("--loss=1 loss=mse version=1.2.3 loss=1x", {}),
    ],
)
def test_what_counts_as_a_printed_metric(line, found):
    assert metrics_in(line, "loss") == found


def test_a_program_gets_its_values_without_a_shell_and_leaves_its_output_and_files(tmp_path):
    text = f"a b; touch {tmp_path}/ran"
    source = ECHO + "; import os; open(os.environ['SAN_SEARCH_TRIAL_FOLDER'] + '/model', 'w').write(os.getcwd())"
    space = ONE | {"metric": "dev.score", "settings": {"note": text, "api_key": "made-up-key-12345"}}
    best = san_search.run(project(tmp_path, space, main=source), name="echo")["best"]
    assert best["score"] == 1 and Path(best["folder"], "model").read_text() == str(tmp_path)
    printed = san_search.logs("echo", 0)["output"]
    assert f"'--x=1', '--note={text}', '--api_key=***']" in printed and not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("print('loss=1')", r'printed no score, only loss\. .*wandb.log.*: print\(json.dumps\(\{"score": float'),
        ("import sys; print('score=1', file=sys.stderr)", "printed no score. We cannot hear standard error"),
        ("print('score=1'); 1 / 0", "exited with code 1: ZeroDivisionError: division by zero\nFor all that it printed"),
        ("print('score=nan', end='')", "the program printed NaN as 'score'"),
        ("import os; os.abort()", r"was ended by signal 6 \(Aborted\)"),
    ],
)
def test_a_program_that_gives_no_score_is_told_why(tmp_path, source, message):
    with pytest.raises(san_search.SanSearchError, match=message):
        san_search.run(project(tmp_path, ONE, main=source))


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("python main.py > out", "without a shell"),
        ("A=1 python main.py", "without a shell"),
        ("python main.py --x {y}", "unknown placeholder 'y'"),
        ("python 'main.py", "no closing quotation"),
        ("python main.py --api_key=made-up-key-12345", "holds a secret"),
        (["python", {"x": None}], "put a placeholder in quotes"),
        ("no-such-program", "cannot start no-such-program: No such file"),
    ],
)
def test_a_bad_command_is_named(tmp_path, command, message):
    with pytest.raises(san_search.SanSearchError, match=message):
        san_search.run(project(tmp_path, ONE | {"command": command}))


def test_a_program_that_is_ended_takes_its_children_along(tmp_path):
    source = """
        import subprocess, time
        print(f"child={subprocess.Popen(['sleep', '999'], start_new_session=True).pid} score=1")
        time.sleep(999)
    """
    best = san_search.run(project(tmp_path, ONE | {"stop": {"training_iteration": 1}}, main=source))["best"]
    child = int(best["metrics"]["child"])
    assert not psutil.pid_exists(child) or psutil.Process(child).status() == psutil.STATUS_ZOMBIE


def test_a_program_that_is_killed_goes_on_from_its_checkpoint(store, tmp_path):
    source = """
        import os, pathlib, time
        saved, died = pathlib.Path(os.environ["SAN_SEARCH_CHECKPOINT"], "epoch"), pathlib.Path("died")
        if saved.exists():
            print(f"score={10 + int(saved.read_text())}")
        else:
            saved.write_text("5")
            print("score=1")
            while not list(saved.parent.parent.glob("tmp*/epoch")):
                time.sleep(0.01)
            os.kill(os.getpid(), 9)
    """
    san_search.run(project(tmp_path, ONE, main=source), name="killed")
    assert [epoch["score"] for epoch in Record(store / "searches/killed").runs["trial"][0].history] == [1, 15]


def test_a_worker_without_the_programs_folder_runs_a_copy_of_its_code(store, tmp_path, monkeypatch):
    from tests.playing import execute, planned

    (folder := tmp_path / "project").mkdir()
    (folder / "secrets.env").write_text("KEY=1")
    source = "import os, part; print(f'score={part.SCORE} files={len([it for it in os.listdir() if \".\" in it])}')"
    with planned(store, project(folder, ONE, main=source, part="SCORE = 3"), data=False, repeats=0) as plan:
        plan.work(plan.next_run(1))
        folder.rename(tmp_path / "gone")
        assert execute(plan)[0].outcome["metrics"] == {"score": 3, "files": 2}


SWEEP = {"program": "main.py", "method": "bayes", "metric": {"name": "dev/score", "goal": "maximize"}}


def sweep_file(tmp_path, parameters, **rest):
    return project(tmp_path, SWEEP | {"parameters": parameters} | rest, main=ECHO)


@pytest.mark.parametrize(
    ("parameter", "dimension"),
    [
        ({"min": 0, "max": 1}, {"choices": [0, 1]}),
        ({"min": 1, "max": 5}, {"low": 1, "high": 5, "log": False}),
        ({"min": 1, "max": 5, "distribution": "uniform"}, {"low": 1.0, "high": 5.0, "log": False}),
        ({"min": 0, "max": 0.5}, {"low": 0.0, "high": 0.5, "log": False}),
        ({"min": 0, "max": 1, "distribution": "log_uniform"}, {"low": 1.0, "high": 2.718281828459045, "log": True}),
        ({"min": 8, "max": 32, "q": 8, "distribution": "q_log_uniform_values"}, {"choices": [8, 16, 24, 32]}),
        ({"min": 1, "max": 9, "q": 2, "distribution": "q_uniform"}, {"low": 2, "high": 8, "log": False, "step": 2}),
        ({"mu": 1, "sigma": 2, "distribution": "normal"}, {"low": -5.0, "high": 7.0, "log": False}),
        ({"values": ["a", [1, 2]]}, {"choices": ["a", "[1, 2]"], "encoded": True}),
    ],
)
def test_each_distribution_of_a_sweep_file_keeps_its_values(tmp_path, parameter, dimension):
    found = load_space(sweep_file(tmp_path, {"x": parameter})).dimensions["x"]
    assert found == dimension and type(found.get("low")) is type(dimension.get("low"))


def test_a_sweep_file_runs_as_it_is_and_says_what_is_not_taken(tmp_path):
    parameters = {"a": {"values": [1, 2]}, "net": {"parameters": {"b": {"min": 1, "max": 3}, "c": {"value": "no"}}}}
    command = ["${env}", "${interpreter}", "${program}", "--fast", "${args}"]
    rest = {"method": "grid", "command": command, "project": "p", "early_terminate": {"type": "hyperband"}}
    result = san_search.run(sweep_file(tmp_path, parameters, **rest), name="grid", repeats=0)
    assert len({json.dumps(it["params"]) for it in result["trials"]}) == len(result["trials"]) == 6
    assert result["mode"] == "max" and any("do not take project, early_terminate" in it for it in result["notes"])
    assert "['--fast', '--a=1', '--net.c=no', '--net.b=2']" in san_search.logs("grid", 0)["output"]


@pytest.mark.parametrize(
    ("parameters", "rest", "message"),
    [
        ({"x": {"min": 1}}, {}, r"parameters\.x: expected value, values, or the numbers min and max"),
        ({"x": {"min": 1, "max": 2, "distribution": "beta"}}, {}, "unknown distribution 'beta'"),
        ({"x": {"min": 0.1, "max": 2}}, {"method": "grid"}, "a grid needs values"),
        ({"x": {"values": [1]}}, {"metric": None}, "a search needs a score"),
        ({"x": {"values": [1]}}, {"program": None}, "program is missing"),
        ({"x": 3}, {}, r"parameters\.x: expected value"),
    ],
)
def test_a_bad_sweep_file_is_named(tmp_path, parameters, rest, message):
    with pytest.raises(san_search.InputError, match=message):
        load_space(sweep_file(tmp_path, parameters, **rest))


def test_a_scheduled_sweep_runs_a_program(tmp_path):
    space = ONE | {"space": {"x": UNIT}, "seeds": 2, "command": ["sh", "-c", "echo score=$0", "{x}"]}
    san_search.schedule_add("night", project(tmp_path, space), cron="@daily")
    (ran,) = san_search.schedule_now("night")["ran"]
    assert ran["verdicts"] == {"x": "matters"} and os.environ.get("SAN_SEARCH_TRIAL") is None
