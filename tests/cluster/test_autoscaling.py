"""Ray's own autoscaler with fake GPU machines, reached at its dashboard as a KubeRay cluster is."""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import boto3
import pytest
import torch
from moto.server import ThreadedMotoServer
from ray.job_submission import JobSubmissionClient

import san_search
from tests.helpers import COMMAND, reviews, wait_for, write_space

DASHBOARD = "http://127.0.0.1:8265"
BUCKET = "s3://checkpoints/mine?scheme=http&endpoint_override=127.0.0.1:9000&region=us-east-1"


def start_head(file, store):
    """The head has a CPU, which no training may fall back to."""
    kinds = {
        "ray.head.default": {"resources": {"CPU": 1}, "node_config": {}, "max_workers": 0},
        "gpu": {"resources": {"CPU": 2, "GPU": 1}, "node_config": {}, "min_workers": 0, "max_workers": 1},
    }
    # By its class, since Ray's wheel lacks the defaults that go with the name `fake_multinode`.
    module = "ray.autoscaler._private.fake_multi_node.node_provider.FakeMultiNodeProvider"
    provider = {"type": "external", "module": module, "use_node_id_as_ip": True, "disable_node_updaters": True}
    config = {"cluster_name": "fake", "provider": provider | {"disable_launch_config_check": True}, "auth": {}}
    config |= {"available_node_types": kinds, "head_node_type": "ray.head.default", "max_workers": 1}
    none = [f"{role}_{stage}_commands" for role in ("head", "worker") for stage in ("setup", "start_ray")]
    config |= {key: [] for key in none} | {"file_mounts": {}, "cluster_synced_files": [], "idle_timeout_minutes": 0.1}
    file.write_text(json.dumps(config))
    variables = {"RAY_FAKE_CLUSTER": "1", "RAY_enable_autoscaler_v2": "0", "AUTOSCALER_UPDATE_INTERVAL_S": "1"}
    variables["SAN_SEARCH_STORE"] = str(store)
    command = ["ray", "start", "--head", "--num-cpus=1", f"--autoscaling-config={file}"]
    subprocess.run(command, env=os.environ | variables, check=True)


def workers(jobs):
    nodes = jobs._do_request("GET", "/api/v0/nodes").json()["data"]["result"]["result"]
    return [node for node in nodes if node["state"] == "ALIVE" and not node["is_head_node"]]


@pytest.mark.cluster
@pytest.mark.isolated
def test_gpu_workers_wake_for_a_search_keep_checkpoints_in_a_bucket_and_go(tmp_path, monkeypatch, store):
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}:{os.environ['PATH']}")
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "testing")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "testing")
    ThreadedMotoServer("127.0.0.1", 9000, verbose=False).start()
    bucket = boto3.resource("s3", "us-east-1", endpoint_url="http://127.0.0.1:9000").create_bucket(Bucket="checkpoints")
    start_head(tmp_path / "fake.yaml", head := tmp_path / "head")
    jobs, cluster = JobSubmissionClient(DASHBOARD), san_search.Cluster(DASHBOARD)
    reviews().to_pandas().to_csv(tmp_path / "rows.csv")
    settings = {"rplr_epochs": 24, "checkpoint_seconds": 0, "checkpoint_storage": BUCKET}
    space = write_space(tmp_path / "s.yaml", {"gamma": {"choices": [0.5]}}, settings, data="rows.csv", repeats=0)

    with pytest.raises(san_search.InputError, match="no machine with a GPU has more than 2 CPUs"):
        cluster.run(space, settings={"threads": 3})
    assert not workers(jobs)

    command = [*COMMAND, "run", space, "--trials", "2", "--name", "night", "--cluster", DASHBOARD]
    with subprocess.Popen(["env", "--default-signal", *command], stderr=subprocess.PIPE, text=True) as first:
        wait_for(lambda: any(it.key.endswith("trial-0") for it in bucket.objects.all()) or first.poll() is not None)
        first.send_signal(signal.SIGINT)
        said = first.communicate(timeout=120)[1]
    assert first.returncode == 130 and "for a worker with a GPU" in said, said
    assert not list(head.glob("searches/*/trials/*/checkpoint"))

    done = subprocess.run([*command, "--json"], capture_output=True, text=True)
    assert json.loads(done.stdout)["best"]["model"].startswith(str(store)), done
    assert "trial 0 goes on from epoch" in done.stderr and "trial 0 goes on from epoch 0" not in done.stderr
    assert done.stderr.count("torch cannot use the GPU") == (not torch.cuda.is_available())
    assert not [it.key for it in bucket.objects.all() if "trial" in it.key]
    ordered = sorted((job for job in jobs.list_jobs() if job.submission_id), key=lambda job: job.start_time)
    assert [job.status.value for job in ordered] == ["FAILED", "STOPPED", "SUCCEEDED"]
    wait_for(lambda: not workers(jobs))

    added = cluster.schedule_add("nightly", space, cron="@daily", timezone="Asia/Tokyo")
    stored = json.loads((head / "schedules/nightly.json").read_text())["sweep"]
    assert added["timezone"] == "Asia/Tokyo" and stored["address"] == "auto" and Path(stored["space"]).is_file()
