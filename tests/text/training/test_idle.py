import pytest

from san_search.text.data.idle import RowFacts
from san_search.text.data.splits import SplitSettings, split_corpus
from san_search.text.methods.custom import CustomMethod
from san_search.text.training.idle import idle_settings
from san_search.text.training.loop import Training
from san_search.text.training.settings import rules
from tests.helpers import reviews, setup

FULL = RowFacts(domains=2, labelled_domains=2, has_unlabeled=True, is_text=True)
BARE = RowFacts(domains=1, labelled_domains=1, has_unlabeled=False, is_text=True)
ALONE = reviews(("a",), unlabeled=0)
#: These name files, or are refused with another value.
NOT_TRIED = {"word_vectors", "pretrained_revision", "pretrained_prompt"}


def other_value(rule, now):
    return next((it for it in rule.choices if it != now), None) or (now + 1 if isinstance(now, int) else 0.55)


def dev_losses(table, **changes):
    _, settings, examples = setup(table, **changes)
    training = Training(examples, settings)
    return [training.run_epoch()["dev_log_loss"] for _ in range(min(3, training.method.epochs))]


@pytest.mark.parametrize(
    ("table", "changes", "expected"),
    [
        (ALONE, {}, {"lambda_adv", "gamma", "lambda_rplr", "kernels", "pretrained_weight", "inverse_penalty"}),
        (reviews(), {"lambda_rplr": 0, "classifier_norm": "none"}, {"rplr_start", "norm_statistics"}),
        (reviews(), {"rplr_epochs": 0}, {"lambda_rplr"}),
        (ALONE, {"method": "ups-mtl-plus"}, {"lambda_global", "unlabeled_batch_size", "transfer_epochs"}),
        (ALONE, {"method": "asp-mtl", "encoder": "cnn"}, {"lambda_adv", "first_hidden", "weighting", "lstm_size"}),
    ],
)
def test_changing_every_idle_setting_at_once_changes_nothing(table, changes, expected):
    corpus, settings, _ = setup(table, **changes)
    idle = idle_settings(settings, RowFacts.of(corpus, split_corpus(corpus, SplitSettings())))
    known = rules(settings["method"])
    others = {key: other_value(known[key], settings[key]) for key in idle.keys() - NOT_TRIED}
    assert expected <= others.keys()
    assert dev_losses(table, **changes | others) == dev_losses(table, **changes)


def test_partial_settings_leave_open_what_the_missing_ones_decide():
    san = {"method": "san"}
    assert idle_settings(san, FULL).keys() == {"pair_weight"}
    assert "no adversary" in idle_settings(san, BARE)["gamma"]
    assert "kernels" in idle_settings(san | {"encoder": "mlp"}, FULL)
    assert "unlabeled_batch_size" in idle_settings(san, BARE).keys() - idle_settings({"method": "ups-mtl"}, BARE)
    assert "lambda_adv" not in idle_settings({"method": "linear"}, BARE)


class Focal(CustomMethod):
    SETTINGS = {"gamma": 2.0}  # noqa: RUF012
    make_network = loss = staticmethod(lambda *_: None)


def test_a_methods_own_setting_is_never_called_idle():
    idle = idle_settings({"method": f"{__name__}:Focal"}, BARE)
    assert "unlabeled_batch_size" in idle and "gamma" not in idle
