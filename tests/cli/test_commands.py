import json
import subprocess
import sys

import pytest

import san_search
from tests.cli.in_process import cli
from tests.helpers import ROOT, reviews

HEAVY = ("torch", "ray", "optuna", "mlflow", "numpy", "pyarrow", "pandas")


@pytest.mark.parametrize("arguments", [["--help"], ["run", "--help"], ["schedule", "tick"]])
def test_help_and_an_idle_tick_import_nothing_heavy(arguments):
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "san_search", *arguments], capture_output=True, text=True
    )
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert done.returncode == 0 and "typer" in imported and imported.isdisjoint(HEAVY)


def test_every_exported_name_exists():
    assert "run" in san_search.__all__
    assert all(callable(getattr(san_search, name)) for name in san_search.__all__)


def test_inspect_train_and_predict(tmp_path):
    rows = reviews(("[red]shop", "NA")).to_pandas().rename(columns={"text": "Review"})
    rows.to_csv(path := tmp_path / "rows.csv", sep=";", index=False)
    found = json.loads(cli("inspect", path, "--json").stdout)
    assert (found["rows"], found["labeled"], found["unlabeled"], found["duplicates"]) == (180, 120, 60, 0)
    assert found["domains"] == {"[red]shop": 90, "NA": 90} and found["labels"] == {"good": 60, "bad": 60}
    assert "[red]shop" in cli("inspect", path).stdout
    result = json.loads(
        cli("train", "--data", path, "--set", "warmup_epochs=1", "--set", "rplr_epochs=2", "--json").stdout
    )
    assert len(result["epoch_seconds"]) == 3 and set(result["per_domain"]) == {"[red]shop", "NA"}
    lines = cli("predict", result["model"], path).stdout.splitlines()
    assert lines[0] == "Review,label,domain,predicted_label,probability_bad,probability_good" and len(lines) == 181


def test_show_prints_the_result_for_people(search):
    text = cli("show", "found", "--store", search.store).stdout
    for part in ("dev accuracy", "test accuracy", "linear", "gain", search.result["best"]["model"], "http://"):
        assert part in text
    assert "finished" in cli("show", "--store", search.store).stdout


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["run", "default"], "names no data"),
        (["show", "nothing"], "unknown search 'nothing'"),
        (["inspect", "missing.csv"], "no such file"),
        (["schedule", "add", "a", "demo", "--cron", "2am"], "five fields"),
        (["run", "demo", "--address", "http://127.0.0.1:8265"], "--cluster http"),
    ],
)
def test_bad_input_is_one_line_and_exit_code_2(arguments, message, store):
    done = cli(*arguments, "--json")
    assert done.returncode == 2 and message in done.stderr and len(done.stderr.splitlines()) == 1
    assert message in json.loads(done.stdout)["error"] and not list(store.glob("searches/*"))


def test_training_and_the_gpu_benchmark_need_only_the_training_libraries():
    program = """if True:
        import sys
        absent = "ray optuna mlflow pydantic gensim matplotlib openpyxl pooch chardet filelock"
        sys.modules.update(dict.fromkeys(absent.split()))
        import benchmarks.gpu, san_search
        print(len(san_search.train("demo", settings={"warmup_epochs": 1, "rplr_epochs": 1})["epoch_seconds"]))
    """
    assert subprocess.check_output([sys.executable, "-c", program], cwd=ROOT, text=True) == "2\n"


@pytest.mark.parametrize(
    "arguments",
    [["run", "--trials", "0"], ["run", "--name", "a/b"], ["run", "--time", "soon"], ["sweep", "demo", "--seeds", "1"]],
)
def test_a_bad_flag_is_refused_before_anything_heavy_is_imported(arguments):
    command = [sys.executable, "-X", "importtime", "-m", "san_search", *arguments]
    done = subprocess.run(command, capture_output=True, text=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert done.returncode == 2 and "\nerror: " in done.stderr and imported.isdisjoint(HEAVY)
