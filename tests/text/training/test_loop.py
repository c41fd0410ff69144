import numpy as np
import pyarrow as pa
import pytest
import torch

from san_search.support.errors import InputError
from san_search.text.nn.inputs import DeviceInputs
from san_search.text.training import state
from san_search.text.training.loop import Diverged, Training, predict_logits
from san_search.text.training.notes import training_notes
from san_search.text.training.scores import OBJECTIVES
from tests.helpers import CALM, CNN, clear, finish, reaches, reviews, setup, trained, untimed

KINDS = {"mlp": {}, "continued": {"rplr_start": "continue"}, "cnn": CNN, "linear": {"method": "linear"}}


@pytest.mark.parametrize("kind", KINDS)
def test_a_resumed_training_equals_an_unbroken_one_bit_for_bit(kind):
    _, settings, examples = setup(**KINDS[kind])
    whole, broken = Training(examples, settings).finish(), Training(examples, settings)
    history = untimed(whole.history)
    for _ in range(3):
        broken.run_epoch()
        resumed = Training(examples, settings)
        resumed.restore(broken.checkpoint())
        assert untimed(resumed.finish().history) == history
        whole.history = resumed.history
        assert resumed.checkpoint() == whole.checkpoint()


def test_a_checkpoint_that_is_cut_short_or_of_another_network_is_refused():
    content = trained().checkpoint()
    with pytest.raises(state.BrokenCheckpoint):
        trained().restore(content[:-100])
    with pytest.raises(state.BrokenCheckpoint, match="another network"):
        trained(first_hidden=5).restore(content)


@pytest.mark.parametrize("objective", OBJECTIVES)
def test_the_kept_network_is_that_of_the_best_epoch_on_dev(objective):
    """After the warm-up the network learns the opposite of every label, so the best epoch is never the last."""
    _, settings, examples = setup(reviews(unlabeled=0), objective=objective, warmup_epochs=12, rplr_epochs=0, **CALM)
    training = Training(examples, settings)
    for _ in range(5):
        training.run_epoch()
    training.method.batches.targets ^= 1
    scores = [epoch[f"dev_{objective}"] for epoch in finish(training).history]
    best = (np.argmin if objective == "log_loss" else np.argmax)(scores)
    assert training.outcome["best_epoch"] == best and training.score == scores[best] != scores[-1]
    answers = predict_logits(training.best.network, training.inputs, examples.dev, None).softmax(1).numpy()
    truth, domain = examples.label[examples.dev], examples.domain[examples.dev]
    found = training.scoring.scores(training.scoring.held_out(truth, answers), domain)
    assert found[objective] == pytest.approx(scores[best], rel=1e-5)


def test_divergence_is_an_error_that_names_the_epoch():
    with pytest.raises(Diverged, match="NaN or infinite in epoch 0"):
        trained(learning_rate=1e30)


def test_a_training_leaves_the_callers_random_state_and_threads_alone():
    before, threads = torch.get_rng_state(), torch.get_num_threads()
    trained(threads=threads + 1)
    assert torch.equal(torch.get_rng_state(), before) and torch.get_num_threads() == threads


@pytest.mark.parametrize("kind", ["mlp", "cnn"])
def test_the_gpus_packed_step_equals_the_sparse_one(kind):
    """Input dropout is off, because its mask falls on other positions in a packed batch."""
    _, settings, examples = setup(**KINDS[kind], input_dropout=0, learning_rate=1e-4, rplr_start="continue")
    dense = DeviceInputs(examples.bags, examples.featurizer, torch.device("cpu"))
    sparse, dense = (finish(Training(examples, settings, inputs)).history for inputs in (None, dense))
    for name in ("class_loss", "discriminator_loss", "adversarial_loss", "sigma_median"):
        assert [epoch[name] for epoch in dense] == pytest.approx([epoch[name] for epoch in sparse], rel=1e-3)


def test_batches_grow_with_the_data():
    _, settings, examples = setup(reviews(labelled=1000), max_epoch_steps=10)
    batches = Training(examples, settings).method.batches
    assert batches.steps_per_epoch == 10 and batches.size == batches.unlabeled_size >= 60


def joined(*tables):
    return pa.concat_tables(tables, promote_options="default")


def chinese():
    texts = [f"这个{'很好用' if n % 2 else '太差了'}第{chr(0x4E00 + n)}次" for n in range(120)]
    return pa.table({"text": texts, "label": [n % 2 for n in range(120)]})


def with_texts(table, text):
    return table.set_column(0, "text", pa.array([text] * len(table)))


#: Each with the beginnings of all its notes, but for the one on the size of dev.
AWKWARD = {
    "one domain": (clear(("a",), labelled=120), ["there is one domain"]),
    "three classes": (clear(labels=("good", "bad", "mixed")), []),
    "no unlabeled rows": (clear(unlabeled=0), ["there are no unlabeled rows"]),
    "a domain without labels": (
        joined(clear(), clear(("c",), labelled=0, seed=1)),
        ["no labelled training rows in 'c'"],
    ),
    "a domain under a batch": (joined(clear(), clear(("c",), labelled=5, unlabeled=1, seed=1)), []),
    "a class missing from a domain": (joined(clear(), clear(("c",), ("good",), seed=1)), []),
    "95 to 5": (
        clear(labels=("good",) * 19 + ("bad",), labelled=100),
        ["the classes are imbalanced: the rarest, 'bad', has 6 of the 120 training rows"],
    ),
    "empty texts": (joined(clear(), with_texts(clear(labelled=4, unlabeled=4), "")), []),
    "no spaces": (chinese(), ["there is one domain", "there are no unlabeled rows"]),
}


@pytest.mark.parametrize("kind", ["mlp", "cnn", "linear"])
@pytest.mark.parametrize("case", AWKWARD)
def test_awkward_data_trains(case, kind):
    longer = {} if kind == "linear" else CALM | {"warmup_epochs": 10, "rplr_epochs": 1}
    assert reaches(0.7, AWKWARD[case][0], **KINDS[kind], **longer)


@pytest.mark.parametrize("case", AWKWARD)
def test_awkward_data_gets_its_notes_and_no_others(case):
    table, beginnings = AWKWARD[case]
    _, settings, examples = setup(table)
    notes = training_notes(examples, settings)
    assert len(notes) == len(beginnings) + 1, notes
    assert all(map(str.startswith, notes, [*beginnings, "dev has only"])), notes


def test_a_second_domain_without_training_rows_is_not_called_one_domain():
    table = reviews(("a",), labelled=9, unlabeled=0).append_column("split", [["train"] * 7 + ["dev"] * 2])
    other = reviews(("b",), labelled=1, unlabeled=0, seed=1).append_column("split", [["test"]])
    _, settings, examples = setup(joined(table, other))
    assert training_notes(examples, settings)[0].startswith("only the domain 'a' has training rows")


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (reviews(labels=("good",)), "only the label 'good'"),
        (reviews(labelled=0), "no labelled rows"),
        (reviews(("a",), labelled=2), "too few labelled rows"),
        (pa.table({"text": ["a"] * 90, "label": range(90)}), "90 labels, most of them on one row"),
    ],
)
def test_data_that_cannot_train_says_why(table, message):
    with pytest.raises(InputError, match=message):
        setup(table)
