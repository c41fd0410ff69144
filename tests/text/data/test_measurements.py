import pyarrow as pa
import pytest

import san_search
from san_search.support.errors import InputError

STEPS = range(10, 50)
MEASURED = {
    "scores": [step / 10 for step in STEPS],
    "decimal commas": [f"{step / 10}".replace(".", ",") for step in STEPS],
    "signed": [f"{(step - 30) / 7:.3f}" for step in STEPS],
    "prices": [f"{step * 3}.99" for step in STEPS],
    "dollars": [f"${step * 111:,}" for step in STEPS],
    "euros": [f"1.0{step},50 €" for step in STEPS],
    "percent": [f"{step}%" for step in STEPS],
    "units": [f"{step / 10} kg" for step in STEPS],
    "with gaps": [*(f"{step / 10}" for step in STEPS), "n/a"],
}
CLASSES = {
    "stars": [1.0, 2.0, 3.0, 4.0, 5.0],
    "half stars": [step / 2 for step in range(21)],
    "class ids": list(range(77)),
    "sparse ids": [step * step for step in STEPS],
    "sections": [f"{section}.{item}" for section in (1, 2, 3) for item in range(1, 6)],
    "1.1 and 1.10": [f"{section}.{item}" for section in (1, 2) for item in (1, 2, 4, 5, 7, 10, 11)],
    "diagnoses": [f"0{step}.9" for step in STEPS],
    "versions": [f"v{step / 10}" for step in STEPS],
    "price plans": ["$4.99", "$9.99", "$19.99"],
}


def rows(labels):
    return pa.table(
        {"text": [f"kind{at} copy{copy}" for copy in range(5) for at in range(len(labels))], "label": labels * 5}
    )


def is_noted(table):
    return any("look like measurements" in note for note in san_search.inspect(table)["notes"])


@pytest.mark.parametrize("kind", MEASURED)
def test_measurements_are_refused_with_the_cause(kind):
    assert is_noted(rows(MEASURED[kind]))
    with pytest.raises(InputError, match=r"look like measurements.*numeric_labels=classes"):
        san_search.train(rows(MEASURED[kind]), method="linear")


@pytest.mark.parametrize("kind", CLASSES)
def test_numbers_that_are_classes_stay_classes(kind):
    assert not is_noted(rows(CLASSES[kind]))


def test_whole_prices_that_seldom_repeat_are_measurements():
    prices = [100, 150, 200] * 20 + [step * 37 for step in STEPS]
    assert is_noted(pa.table({"text": [f"item{at}" for at in range(100)], "label": prices}))


@pytest.mark.parametrize(
    ("heading", "values", "is_measured"),
    [
        ("price", range(5, 200), True),
        ("unitPrice", range(100, 3000, 100), True),
        ("Review score", range(101), True),
        ("score", range(11), False),
        *((heading, range(101), False) for heading in ("label", "class", "intent", "category", "age_group", "page")),
    ],
)
def test_the_heading_tells_dozens_of_whole_numbers_from_class_ids(heading, values, is_measured):
    notes = san_search.inspect(rows(list(values)).rename_columns(["text", heading]), label=heading)["notes"]
    assert any("look like measurements" in note for note in notes) == is_measured


def test_the_user_may_say_that_they_are_classes():
    result = san_search.train(rows(MEASURED["scores"]), method="linear", settings={"numeric_labels": "classes"})
    assert len(san_search.load(result["model"]).labels) == 40
