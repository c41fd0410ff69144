"""Fetching an answer from Ray's own dashboard over a slow line."""

import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
import pytest
from ray.job_submission import JobSubmissionClient
from ray.util.state.common import DEFAULT_RPC_TIMEOUT

from san_search.cluster.dashboard import Dashboard
from tests.helpers import wait_for

ADDRESS = "http://127.0.0.1:8265"
#: So large that Ray's agent is still sending it when it is paused.
SIZE = 400 * 2**20


def pause_the_sending():
    """Ray's client reads the whole answer at once, so a slow reader behind it would delay nothing."""
    (agent,) = (it for it in psutil.process_iter(["cmdline"]) if "ray::DashboardAgent" in (it.info["cmdline"] or ()))
    wait_for(lambda: any(it.path.endswith("slow.zip") for it in agent.open_files()))
    agent.suspend()
    time.sleep(DEFAULT_RPC_TIMEOUT + 2)
    agent.resume()


@pytest.mark.cluster
@pytest.mark.isolated
def test_a_download_may_take_longer_than_rays_own_limit(tmp_path):
    subprocess.run([Path(sys.executable).with_name("ray"), "start", "--head", "--num-cpus=1"], check=True)
    jobs, answer = JobSubmissionClient(ADDRESS), Path.home() / "ray/session_latest/logs/slow.zip"
    jobs.submit_job(entrypoint=f"truncate --size {SIZE} {answer}", submission_id="slow")
    wait_for(lambda: jobs.get_job_status("slow").is_terminal())
    with ThreadPoolExecutor() as pool:
        paused = pool.submit(pause_the_sending)
        assert Dashboard(ADDRESS).download("slow", tmp_path / "answer.zip")
    paused.result()
    assert (tmp_path / "answer.zip").stat().st_size == SIZE
