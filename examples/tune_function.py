"""A function for Ray Tune that goes on from its checkpoint: san-search run tune_function.yaml"""

import json
import tempfile
from pathlib import Path

from ray import tune


def train(config):
    state = {"epoch": 0, "weight": 0.0}
    if checkpoint := tune.get_checkpoint():
        with checkpoint.as_directory() as folder:
            state = json.loads(Path(folder, "state.json").read_text())
    while state["epoch"] < 10:
        state["epoch"] += 1
        state["weight"] -= config["lr"] * 2 * (state["weight"] - 3)
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "state.json").write_text(json.dumps(state))
            tune.report({"loss": (state["weight"] - 3) ** 2}, checkpoint=tune.Checkpoint.from_directory(folder))
