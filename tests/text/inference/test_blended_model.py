import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import san_search
from san_search.text.data.pretrained import Embedder
from san_search.text.data.sources import load_corpus
from san_search.text.inference.final_score import score_on_test
from san_search.text.inference.folder import Signature, calibration_of, signature_of
from san_search.text.inference.retrain import recipe_of, retrain
from san_search.text.inference.saving import Trained, save_blend
from san_search.text.training.blend import LEAST_PROBABILITY, Blend, calibrate
from san_search.text.training.fitting import refit_settings, start_fitting
from san_search.text.training.validation import prepare_for
from tests.helpers import finish, reviews, setup

TEXTS = ["about0 great lovely w1 w2 w3 w4", "about1 awful poor w3 w4 w5 w6", "", "unheard of"]


def blended(folder, data, kinds):
    """Cross-validate and refit a member of each kind, and save their blend with weights that give each a say."""
    held, members = {}, []
    for number, kind in enumerate(kinds):
        corpus, settings, _ = setup(data, **kind)
        settings |= {"validation": "cross", "cross_folds": 2}
        candidate = finish(start_fitting(prepare_for(corpus, settings), settings))
        held[f"trial {number}"], settings = candidate.held_out(), refit_settings(settings, candidate.outcome)
        refit = prepare_for(corpus, settings)
        members.append(Trained(finish(start_fitting(refit, settings)).weights(), refit.examples, settings))
    stored = calibrate(held, corpus, "accuracy").to_json()
    stored["members"] = [member | {"weight": 1 / (2 + place)} for place, member in enumerate(stored["members"])]
    save_blend(folder, Blend.from_json(stored), members, list(held.values()), corpus.codes("label"))
    return corpus, members


@pytest.fixture(scope="module")
def made(tmp_path_factory, encoder):
    folder, own = tmp_path_factory.mktemp("blend") / "model", tmp_path_factory.mktemp("own") / "encoder"
    shutil.copytree(encoder, own)
    kinds = [
        {"method": "ridge", "weighting": "cosine", "characters": 4, "pretrained": own},
        {"method": "linear", "ngrams": 0, "pretrained": own},
        {"method": "mt-dnn"},
    ]
    found = blended(folder, reviews(labelled=150), kinds)
    shutil.rmtree(own)
    return folder, *found


def test_a_blend_predicts_as_its_members_do_and_embeds_each_text_once(made, monkeypatch):
    folder, corpus, _ = made
    model, domains = san_search.load(folder), ["shop", "mail", "shop", "new"]
    each = [san_search.load(folder / "members" / str(number)).predict_proba(TEXTS, domains) for number in range(3)]
    each = np.clip(each, LEAST_PROBABILITY, 1)
    product = each[0] ** (1 / 2) * each[1] ** (1 / 3) * each[2] ** (1 / 4)
    seen, embed = [], Embedder.__call__
    monkeypatch.setattr(Embedder, "__call__", lambda self, texts, _: seen.extend(texts) or embed(self, texts))
    expected = calibration_of(folder).apply(product / product.sum(1, keepdims=True))
    np.testing.assert_allclose(model.predict_proba(TEXTS, domains), expected, atol=1e-3)
    assert sorted(seen) == sorted(TEXTS)
    assert model.predict(TEXTS[:2]) == ["good", "bad"] and model.predict([]) == []
    assert model.uses_domains and score_on_test(model, corpus)["test_accuracy"] > 0.7


def test_every_model_is_written_in_the_latest_format(made):
    places = [made[0], *sorted((made[0] / "members").iterdir())]
    assert [json.loads((place / "model.json").read_text())["format"] for place in places] == [5, 5, 5, 5]
    folder = san_search.train(reviews(), method="linear")["model"]
    assert json.loads((Path(folder) / "model.json").read_text())["format"] == 5


def test_a_blend_that_lacks_a_member_is_damaged(made, tmp_path):
    folder = shutil.copytree(made[0], tmp_path / "copy")
    shutil.rmtree(folder / "members/2")
    with pytest.raises(san_search.InputError, match="is damaged"):
        san_search.load(folder)


def test_what_a_model_takes_is_known_without_torch(made, tmp_path):
    found = signature_of(made[0])
    assert found == Signature(found.target, made[1].columns, True, None, True) and found.target.labels == made[1].labels
    (counts := tmp_path / "rows.svmlight").write_text(
        "".join(f"{n % 2} {n % 2}:1 {n % 7 + 2}:{n}\n" for n in range(50))
    )
    blended(tmp_path / "model", counts, [{"method": "ridge", "max_features": 2}, {"method": "linear"}])
    found = signature_of(tmp_path / "model")
    assert found == Signature(found.target, found.columns, False, 9, False) and found.target.labels == (0, 1)
    program = "import sys, san_search.text.inference.folder; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", program]).returncode == 0


def test_a_recipe_is_retrained_on_other_labels_with_the_encoder_that_the_model_carries(made, tmp_path):
    corpus = load_corpus(reviews(("post",), ("good", "bad", "mixed"), labelled=200, seed=1))
    blend = retrain(made[0], corpus, tmp_path / "new", changes={"device": "cpu"}).blend
    model = san_search.load(tmp_path / "new")
    assert model.predict(["about0 so okay w1 w2 w3 w4", TEXTS[0]]) == ["mixed", "good"] and blend.rows == 160
    methods = {name: settings["method"] for name, settings in recipe_of(tmp_path / "new").items()}
    assert methods == {"trial 0": "ridge", "trial 1": "linear", "trial 2": "mt-dnn"}
