"""A search on a part of a machine, a store that cannot be written, and what `doctor` says of such things."""

import errno
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from typer.testing import CliRunner

import san_search
from san_search.cli import app
from san_search.support import machine
from san_search.support.errors import explain
from san_search.support.ports import free_port
from san_search.text.data import sources
from tests.helpers import ROOT, TINY, reviews


@pytest.mark.ray
@pytest.mark.skipif(not shutil.which("taskset") or os.cpu_count() < 2, reason="needs taskset and two cores")
def test_a_local_ray_has_only_the_cores_and_the_memory_that_it_was_given():
    script = "import json, ray; from san_search.execution.ray_session import ray_session\n"
    script += "with ray_session(None): print(json.dumps(ray.cluster_resources()))"
    command = ["taskset", "-c", str(min(os.sched_getaffinity(0))), sys.executable, "-c", script]
    found = json.loads(subprocess.check_output(command, env=os.environ | {"SLURM_MEM_PER_NODE": "3000"}))
    assert found["CPU"] == 1 and found["memory"] + found["object_store_memory"] <= 3000 * 2**20


@pytest.mark.parametrize(
    ("line", "file"),
    [("0::/slurm/job/step", "slurm/job/memory.max"), ("4:memory:/a/b", "memory/a/memory.limit_in_bytes")],
)
def test_a_limit_on_any_of_a_processs_cgroups_counts(line, file, tmp_path):
    (tmp_path / "own").write_text(f"1:cpu:/other\n{line}\n")
    (tmp_path / file).parent.mkdir(parents=True)
    (tmp_path / file).write_text("123\n")
    (tmp_path / "memory.max").write_text("max\n")
    assert machine.cgroup_limits(tmp_path / "own", tmp_path) == [123]


@pytest.mark.fault
@pytest.mark.isolated
def test_a_read_only_store_is_read_and_a_full_one_is_named(store, tmp_path):
    (store := tmp_path / "mounted").mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=8m", "store", store], check=True)
    shutil.copytree(ROOT / "tests/fixtures/format-1/store", store, dirs_exist_ok=True)
    subprocess.run(["mount", "-o", "remount,ro", store], check=True)
    assert san_search.show("finished", store=store)["state"] == "finished" and san_search.show(store=store)["searches"]
    assert Path(san_search.report("sweep", tmp_path / "out.html", store=store)["report"]).stat().st_size
    assert san_search.schedule_list(store=store)["schedules"] and san_search.compare("finished", "stopped", store=store)
    for work in (lambda: san_search.train("no such file", store=store), lambda: san_search.run("demo", store=store)):
        with pytest.raises(san_search.InputError, match="cannot write to the store"):
            work()
    assert "cannot write" in advice(san_search.doctor(store=store))["store"]

    subprocess.run(["mount", "-o", "remount,rw", store], check=True)
    with pytest.raises(OSError) as refusal:
        san_search.train(reviews(), settings=TINY | {"first_hidden": 4000, "least_texts": 1}, store=store)
    assert refusal.value.errno == errno.ENOSPC and explain(refusal.value)[0].startswith(f"{store}/models/")
    assert not list((store / "models").iterdir())


def advice(diagnosis):
    return {finding["what"]: finding["advice"] for finding in diagnosis["findings"]}


def test_doctor_says_what_to_do_about_each_fault(monkeypatch):
    assert advice(san_search.doctor())["MLflow"] is None
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://me:secret@127.0.0.1:{free_port(None)}")
    monkeypatch.setenv("SLURM_MEM_PER_NODE", "1000")
    monkeypatch.setattr("san_search.text.task.diagnosis.usable_cores", lambda: 4)
    monkeypatch.setitem(sys.modules, "gensim", None)
    found = advice(diagnosis := san_search.doctor())
    assert "correct MLFLOW_TRACKING_URI" in found["MLflow"] and "secret" not in str(diagnosis)
    assert "more memory" in found["memory"] and "vectors" in found["vectors"]


def test_doctors_benchmark_is_a_table(monkeypatch):
    small = sources.load_corpus(reviews(labelled=20, unlabeled=10))
    monkeypatch.setattr(sources, "load_corpus", {"demo": small}.get)
    printed = CliRunner().invoke(app, ["doctor", "--benchmark"]).output
    rows = [line.split("|") for line in printed.splitlines() if line.startswith("| an epoch")]
    assert "cores" in printed and len(rows) >= 2 and all(float(row[2]) > 0 for row in rows)
