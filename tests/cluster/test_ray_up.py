"""`ray up` over SSH, a search from a laptop that closes, the UI through the tunnel, and `ray down`."""

import json
import shutil
import signal
import sys
from pathlib import Path

import numpy as np
import psutil
import pytest

import san_search
from benchmarks import isolation
from san_search.record.record import Record
from tests.cluster.lab import HOME, Lab
from tests.helpers import ROOT, clear, example_method, wait_for
from tests.test_examples import commands_in, opening
from tests.tracking import browsing

FILE = f"{HOME}/cluster.yaml"
COMMAND, THERE = [sys.executable, "-m", "san_search"], ["--cluster", FILE, "--json"]
READY = isolation.POSSIBLE and shutil.which("rsync") and shutil.which("sshd", path="/usr/sbin")
pytestmark = [pytest.mark.cluster, pytest.mark.skipif(not READY, reason="needs root, iproute2, sshd and rsync")]


@pytest.fixture
def lab(tmp_path):
    lab = Lab(tmp_path)
    (lab.home("laptop") / "cluster.yaml").write_text(
        (ROOT / "cluster-local.yaml").read_text().replace("ubuntu", "root")
    )
    yield lab
    lab.close()


def send(number, process):
    psutil.Process(process.pid).children()[0].send_signal(number)
    return process.communicate(timeout=120)


def fetch(lab, address, **where):
    script = f"import requests; print(requests.get({address!r}).status_code)"
    return int(lab.run(sys.executable, "-c", script, **where)[0])


def is_on(lab, host, words):
    return words in lab.run("ps", "-eww", "-o", "args", host=host)[0]


def test_a_cluster_from_up_to_down(lab, encoder, monkeypatch):
    """The method and the encoder are the user's own, and only the laptop has their files."""
    laptop, head = lab.home("laptop"), lab.home("head") / "san-search-store"
    clear().to_pandas().to_csv(laptop / "it's $(my) rows.csv")
    (laptop / "confident.py").write_text(example_method())
    shutil.copytree(encoder, laptop / "my encoder")
    space = {"method": "confident:Confident", "data": "it's $(my) rows.csv", "repeats": 0, "trials": 6}
    space |= {
        "space": {"lambda_entropy": {"low": 0, "high": 0.2}},
        "settings": {"epochs": 100, "pretrained": "my encoder"},
    }
    (laptop / "s.yaml").write_text(json.dumps(space))
    search = ["env", f"--chdir={HOME}", *COMMAND, "run", f"{HOME}/s.yaml", "--name", "far", *THERE]
    lab.run("ray", "up", "--yes", FILE)

    first = lab.start(*search)
    wait_for(lambda: (head / "searches/far/search.json").exists() or first.poll() is not None)
    assert "The job goes on" in send(signal.SIGHUP, first)[1]
    printed, said = lab.run(*search)
    result = json.loads(printed)
    assert "running already" in said and result["state"] == "finished"
    assert {trial["host"] for trial in result["trials"]} == {"head", "worker"}
    assert not list(lab.home("worker").parent.rglob("*rows.csv"))
    assert result["report"] == f"{HOME}/store/searches/far/report.html"
    assert (laptop / "store/searches/far/report.html").exists()

    assert fetch(lab, "http://127.0.0.1:8265/api/jobs/", host="head") == 401
    assert "Connection refused" in lab.run("bash", "-c", ": </dev/tcp/192.0.2.10/8265", code=1)[1]

    ui = lab.start(*COMMAND, "ui", *THERE)
    link = json.loads(ui.stdout.readline())["link"]
    assert fetch(lab, f"{link.partition('#')[0]}ajax-api/2.0/mlflow/runs/get?run_id={result['mlflow_run']}") == 200
    if browsing.PROGRAM:
        assert len(lab.run(sys.executable, "-m", browsing.__name__, link)[0].splitlines()) == 6
    send(signal.SIGINT, ui)
    assert ui.returncode == 0 and "192.0.2.10" in lab.run("ssh-keygen", "-F", "192.0.2.10")[0]

    ui = lab.start(*COMMAND, "ui", *THERE)
    assert ui.stdout.readline() and is_on(lab, "head", "mlflow server")
    send(signal.SIGKILL, ui)
    wait_for(lambda: not is_on(lab, "head", "mlflow") and not is_on(lab, "laptop", "ssh -L"))
    assert not list(lab.home("head").parent.rglob("call.json"))

    tuning = {"data": space["data"], "method": "plain", "trials": 4, "repeats": 0}
    tuning |= {"settings": {"pretrained": "my encoder", "tuned_layers": "all", "epochs": 60}}
    (laptop / "tune.yaml").write_text(json.dumps(tuning | {"space": {"learning_rate": {"low": 0.001, "high": 0.1}}}))
    tuned = json.loads(lab.run("env", f"--chdir={HOME}", *COMMAND, "run", f"{HOME}/tune.yaml", *THERE)[0])
    assert {(trial["host"], trial["state"]) for trial in tuned["trials"]} == {
        ("head", "COMPLETE"),
        ("worker", "COMPLETE"),
    }

    (laptop / "mine.py").write_text("def train(config):\n    return (config['x'] - 0.3) ** 2\n")
    own = {"trainable": "mine:train", "mode": "min", "trials": 2, "repeats": 0, "space": {"x": {"low": 0, "high": 1}}}
    (laptop / "own.yaml").write_text(json.dumps(own))
    best = json.loads(lab.run(*COMMAND, "run", f"{HOME}/own.yaml", *THERE)[0])["best"]
    assert best["score"] == pytest.approx((best["params"]["x"] - 0.3) ** 2)

    lab.run("ray", "down", "--yes", FILE)
    assert "is the cluster up?" in lab.run(*COMMAND, "show", *THERE, code=1)[1]
    monkeypatch.syspath_prepend(laptop)
    monkeypatch.setenv("SAN_SEARCH_METHOD", space["method"])
    # The laptop's home has another path outside its namespace.
    winner = laptop / Path(result["best"]["model"]).relative_to(HOME)
    assert san_search.show("far", store=laptop / "store")["best"]["model"] == str(winner)
    model, rows = san_search.load(winner), clear(unlabeled=0, seed=1)
    assert (np.array(model.predict(rows["text"])) == rows["label"].to_numpy()).mean() > 0.7


TUNED = """
import pathlib, socket, time
from ray import tune

def train(config):
    import part
    print("on", socket.gethostname())
    pathlib.Path("state").mkdir()
    pathlib.Path("state/host").write_text(socket.gethostname())
    time.sleep(1)
    score = part.BONUS[socket.gethostname()] + config["x"]
    tune.report({"score": score}, checkpoint=tune.Checkpoint.from_directory("state"))
    time.sleep(999 * (config["x"] < 0))
"""


def test_the_users_code_leaves_its_files_from_a_worker_without_a_shared_disk_and_is_steered(lab):
    def command(*words):
        return json.loads(lab.run(*COMMAND, *words, *THERE)[0])

    laptop, head = lab.home("laptop"), lab.home("head") / "san-search-store"
    (laptop / "tuned.py").write_text(TUNED)
    (laptop / "part.py").write_text("BONUS = {'head': 0, 'worker': 10}")
    (laptop / "main.py").write_text("import part, socket; print(f'score={part.BONUS[socket.gethostname()]}')")
    space = {"mode": "max", "repeats": 0, "space": {"x": {"low": 0, "high": 1}}}
    (laptop / "tuned.yaml").write_text(json.dumps(space | {"trainable": "tuned:train", "trials": 9999}))
    (laptop / "main.yaml").write_text(json.dumps(space | {"command": "python main.py", "trials": 20}))
    lab.run("ray", "up", "--yes", FILE)

    def trials():
        return Record(head / "searches/far").runs["trial"] if (head / "searches/far/search.json").exists() else []

    search = lab.start(*COMMAND, "run", f"{HOME}/tuned.yaml", "--name", "far", *THERE)
    wait_for(lambda: any(it.outcome.get("host") == "worker" for it in trials()) or search.poll() is not None)
    assert command("add", "far", "x=-1")["running"]
    number = str(wait_for(lambda: [it.number for it in trials() if it.params == {"x": -1} and it.history])[0])
    follower = lab.start(*COMMAND, "logs", "far", number, "--follow", "--cluster", FILE)
    assert follower.stdout.readline().startswith("on ")
    assert command("stop", "far", number)["state"] == "PRUNED" and follower.wait(60) == 0
    assert command("stop", "far")["state"] == "finished"
    best = json.loads(search.communicate(timeout=120)[0])["best"]
    assert (laptop / Path(best["folder"]).relative_to(HOME) / "checkpoint_last/host").read_text() == "worker"
    assert command("logs", "far", str(best["number"]))["output"] == "on worker\n"

    more = str(len(trials()) + 2)
    widened = command("run", "--name", "far", "--range", "x=50:60", "--trials", more)
    assert widened["best"]["params"]["x"] >= 50 and widened["provenance"]["host"] == "laptop"
    assert {trial["score"] for trial in command("run", f"{HOME}/main.yaml")["trials"]} == {0, 10}
    lab.run("ray", "down", "--yes", FILE)


def test_the_example_in_the_docs(lab):
    """It gets the file for one's own machines, and a short search that needs no download."""
    ((kind, text, _),) = opening(ROOT / "docs/cluster.md")
    text = text.replace("cluster.yaml", str(FILE)).replace("run amazon", "run demo --trials 2 --repeats 0")
    for program, *words in commands_in(kind, text):
        if program == "ray":
            lab.run(program, *words, "--yes")
        elif words[0] == "ui":
            ui = lab.start(*COMMAND, *words)
            assert ui.stdout.readline().startswith("http://127.0.0.1:")
            send(signal.SIGINT, ui)
        else:
            assert "demo" in lab.run(*COMMAND, *words)[0]
    assert list(lab.home("laptop").glob("store/searches/demo-*/report.html"))
