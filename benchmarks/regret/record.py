"""Record the dev curves of a text model at fixed points of a space, with several seeds. It goes on where it stopped.

The first point is the defaults. No test row is read.
"""

import argparse
import json
from pathlib import Path

import numpy as np

from san_search.record.dimensions import at_random
from san_search.search.spaces import load_space
from san_search.text.data.sources import load_corpus
from san_search.text.training.loop import Training
from san_search.text.training.settings import resolve
from san_search.text.training.validation import prepare_for

RECORDED = Path(__file__).with_name("recorded")
#: A fine-tuning that is small enough to be recorded on a CPU.
FINE_TUNING = {"pretrained": "sentence-transformers/all-MiniLM-L6-v2", "tuned_layers": 2, "epochs": 5}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("space", choices=["amazon", "default", "finetune"])
    parser.add_argument("data")
    parser.add_argument("--points", type=int, default=40)
    parser.add_argument("--seeds", type=int, default=3)
    given = parser.parse_args()
    space, corpus = load_space(given.space).dimensions, load_corpus(given.data)
    method, fixed = ("plain", FINE_TUNING) if given.space == "finetune" else ("san", {})
    if fixed:
        space = {key: space[key] for key in ("encoder_learning_rate", "learning_rate", "label_smoothing")}
    fixed = fixed | {"threads": 1, "device": "cpu"}
    random, defaults = np.random.default_rng(0), resolve(method, "fast", corpus, fixed)
    points = [{key: defaults[key] for key in space}]
    points += [{key: at_random(it, random) for key, it in space.items()} for _ in range(given.points - 1)]
    path = RECORDED / f"{given.space}-{Path(given.data).stem}.json"
    curves = json.loads(path.read_text())["curves"] if path.exists() else [[] for _ in points]
    for seed in range(given.seeds):
        for point, known in zip(points, curves, strict=True):
            if len(known) == seed:
                settings = resolve(method, "fast", corpus, fixed | point | {"seed": seed, "dev_seed": seed})
                training = Training(prepare_for(corpus, settings).examples, settings).finish()
                known.append([round(epoch["dev_accuracy"], 4) for epoch in training.history])
                content = {"space": space, "warmup_epochs": defaults.get("warmup_epochs", 0), "points": points}
                path.write_text(json.dumps(content | {"curves": curves}, separators=(",", ":")) + "\n")


if __name__ == "__main__":
    main()
