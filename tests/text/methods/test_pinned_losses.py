"""Each method's first seeded losses, as release 0.1.0 computed them. No preset has a say in them.

A refactoring must reproduce them. After a change that is meant to move them,
`python -m tests.text.methods.test_pinned_losses` writes them anew.
"""

import json
from pathlib import Path

import numpy as np
import pytest

from san_search.text.data.examples import prepare
from san_search.text.data.sources import load_corpus
from san_search.text.training.loop import Training, predict_logits
from san_search.text.training.settings import rules
from tests.helpers import reviews

PINNED = Path(__file__).with_name("pinned_losses.json")
SETTINGS = {
    "device": "cpu",
    "weighting": "bayes",
    "least_texts": 1,
    "first_hidden": 12,
    "second_hidden": 8,
    "shared_size": 8,
    "private_size": 4,
    "embedding_size": 6,
    "kernels": 5,
    "lstm_size": 5,
    "batch_size": 8,
    "learning_rate": 0.003,
    "lambda_adv": 0.1,
    "discriminator_steps": 2,
    "warmup_epochs": 2,
}
CASES = {name: {"method": name} for name in ("san", "linear", "man-nll", "man-l2", "ups-mtl", "mt-dnn", "sp-mtl")}
CASES |= {name: {"method": name, "encoder": "lstm"} for name in ("lstm", "fs-mtl", "asp-mtl", "ups-mtl-plus")}
CASES |= {
    "mt-cnn": {"method": "mt-cnn", "encoder": "cnn"},
    "committee": {"method": "san", "members": 2, "linear_share": 0.4, "classifier_norm": "none"},
}


def first_losses(case, folder):
    """Three epochs' losses. The linear model reports none, so its loss on the training rows stands in."""
    (vectors := folder / "vectors.txt").write_text("fine 1 0 0 1 0 0\npoor 0 1 0 0 0 1\n")
    known = rules(CASES[case]["method"])
    given = {key: value for key, value in (SETTINGS | {"word_vectors": str(vectors)}).items() if key in known}
    settings = {key: rule.default for key, rule in known.items()} | given | CASES[case]
    examples = prepare(load_corpus(reviews()), settings)
    training, losses = Training(examples, settings), {}
    for _ in range(3):
        epoch = training.run_epoch()
        if case == "linear":
            logits = predict_logits(training.method.network, training.inputs, examples.train, None).log_softmax(1)
            epoch = {"class_loss": -logits.numpy()[examples.train, examples.label[examples.train]].mean().item()}
        for name, value in epoch.items():
            if name.endswith(("_loss", "_uncertainty")) and not name.startswith("dev_"):
                losses.setdefault(name, []).append(round(value, 6))
    return losses


@pytest.mark.parametrize("case", CASES)
def test_the_first_losses_have_not_moved(case, tmp_path):
    found, pinned = first_losses(case, tmp_path), json.loads(PINNED.read_text())[case]
    assert found.keys() == pinned.keys()
    for name, values in pinned.items():
        # Pseudo-labels and their weights come from thresholds, which other rounding can tip.
        after_warm_up = 0.02 if "rplr_loss" in pinned else 1e-3
        np.testing.assert_allclose(found[name][:-1], values[:-1], rtol=1e-3, atol=1e-5, err_msg=name)
        np.testing.assert_allclose(found[name][-1], values[-1], rtol=after_warm_up, atol=1e-5, err_msg=name)


if __name__ == "__main__":
    from tempfile import TemporaryDirectory

    with TemporaryDirectory() as folder:
        lines = [f"  {json.dumps(case)}: {json.dumps(first_losses(case, Path(folder)))}" for case in CASES]
    PINNED.write_text("{\n" + ",\n".join(lines) + "\n}\n")
