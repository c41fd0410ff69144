import subprocess
import sys

import pytest

from benchmarks import isolation
from tests.helpers import ROOT


@pytest.mark.fault
@pytest.mark.skipif(not isolation.POSSIBLE, reason="needs root and iproute2")
def test_a_search_survives_the_short_list_of_faults():
    """The search fine-tunes an encoder and ends in a blend."""
    kinds = ["--kinds", "node-dies", "worker-dies", "mlflow-down", "at-the-end", "--searches", "finetune"]
    command = [sys.executable, "-m", "benchmarks.faults", "--faults", "4", "--seed", "1", *kinds]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, timeout=1200)
    assert done.returncode == 0 and "4 faults" in done.stdout, done.stdout + done.stderr
