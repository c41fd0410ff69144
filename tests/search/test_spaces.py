import pytest

import san_search
from san_search.search.arguments import parse_duration
from san_search.search.spaces import load_space, shipped_names
from san_search.support.errors import InputError
from san_search.text.methods.registry import METHODS

CLEAN = "trials: 3\nspace:\n  lambda_adv: {low: 1e-5, high: 10, log: true}\n"
OWN = "trainable: a:b\nmode: min\n"
ALIASES = ", ".join(f"a{level + 1}: &a{level + 1} [{', '.join([f'*a{level}'] * 9)}]" for level in range(12))


@pytest.mark.parametrize("name", sorted(set(shipped_names()) - {*METHODS, "amazon-pairs"}))
def test_shipped_spaces_vary_the_papers_four(name):
    assert {"lambda_adv", "gamma", "lambda_rplr", "sigma_init"} <= set(load_space(name).dimensions)


@pytest.mark.parametrize(
    "content",
    [
        CLEAN.encode(),
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.upper().replace("\n", "\r\n\r\n").encode(),
        b'{"trials": "3", "settings": null, "space": {"lambda_adv": {"low": "0.00001", "high": 10, "log": true}}}',
    ],
)
def test_a_space_reads_the_same_however_it_was_saved(tmp_path, content):
    (tmp_path / "s.yaml").write_bytes(content)
    found = load_space(tmp_path / "s.yaml")
    assert (found.trials, found.dimensions) == (3, {"lambda_adv": {"low": 1e-5, "high": 10.0, "log": True}})


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("space: {lamda_adv: {low: 0, high: 1}}", "'lamda_adv'; did you mean 'lambda_adv'"),
        ("space: {gamma: {low: 0.9, high: 0.5}}", "space.gamma: the range is empty"),
        ("space: {gamma: {choices: []}}", "space.gamma: choices must be a list"),
        ("space: {lambda_adv: {low: 0, high: 1, log: true}}", "space.lambda_adv: a log range cannot include zero"),
        ("space: {gamma: {low: 0.5, high: 1.1}}", "gamma must be above 0 and at most 1"),
        ("space: {gamma: {choices: [0, 0.5]}}", "gamma must be above 0 and at most 1"),
        ("space: {gamma: {low: 0.5, hihg: 1}}", "did you mean 'high'"),
        ("space: {fold: {choices: [0, 1]}}", "fold cannot be searched"),
        ("space: {gamma: 0.5}", "one fixed value goes under settings"),
        ("trails: 3", "did you mean 'trials'"),
        ("trials: 0\nspace: {gamma: {choices: [1]}}", "trials: input should be greater"),
        ("space:\n  gamma: {choices: [1]}\n  gamma: {choices: [1]}", "line 3: gamma is given twice"),
        ("space: !!python/object/apply:os.getcwd []", "line 1"),
        ("data: !!timestamp 2026-13-45", "month must be"),
        ("", "expected keys"),
        ("space:\n  gamma: {choices: [1]}\n  Gamma: {choices: [1]}", "gamma is given twice"),
        (f"settings: {{a0: &a0 [0], {ALIASES}}}", "its aliases make more than 100,000 values"),
        ("settings: &a {gamma: *a}", "its aliases make more than 100,000 values"),
        ("space: " + "[\n " * 5000 + "]" * 5000, "nests its lists or mappings too deeply"),
        ("trainable: a:b\nspace: {x: {choices: [1]}}", "mode must be min or max"),
        ("trainable: train.py\nmode: min\nspace: {x: {choices: [1]}}", "trainable must be MODULE:FUNCTION"),
        (f"{OWN}data: demo\nspace: {{x: {{choices: [1]}}}}", "data is for text models"),
        (f"{OWN}space: {{x: {{choices: [[1, .nan]]}}}}", "give each such value a name"),
        (f"{OWN}space: {{seed: {{choices: [1]}}}}", "seed cannot be searched"),
        (f"{OWN}resources: {{gpus: 1}}\nspace: {{x: {{choices: [1]}}}}", "did you mean 'gpu'"),
        (f"{OWN}resources: {{gpu: 1.5}}\nspace: {{x: {{choices: [1]}}}}", "a share of one or a whole number"),
        ("resources: {cpu: 2}\nspace: {gamma: {choices: [1]}}", "resources goes with trainable"),
    ],
    ids=lambda text: text[:40],
)
def test_a_bad_space_is_one_line_with_the_file_and_the_key(tmp_path, content, message):
    (tmp_path / "s.yaml").write_text(content)
    with pytest.raises(InputError, match=message) as caught:
        load_space(tmp_path / "s.yaml")
    assert "s.yaml" in str(caught.value) and "\n" not in str(caught.value)


def test_a_functions_values_keep_their_names_and_types(tmp_path):
    ranges = "C: {low: 1e-3, high: 10}, depth: {low: 1, high: 9}, share: {low: 0, high: 1}, rate: {low: 1, high: 3}"
    text = f"{OWN}settings: {{Tol: 1e-4, rate: 1.5}}\nspace: {{{ranges}, kind: {{choices: [null, 2, sqrt, 1e-2]}}}}"
    (tmp_path / "s.yaml").write_text(text)
    found = load_space(tmp_path / "s.yaml")
    assert found.recipe.settings == {"Tol": 1e-4, "rate": 1.5}
    assert found.dimensions.pop("kind") == {"choices": [None, 2, "sqrt", 0.01]}
    kinds = {key: type(dimension["high"]) for key, dimension in found.dimensions.items()}
    assert kinds == {"C": float, "depth": int, "share": float, "rate": float}


@pytest.mark.parametrize(
    ("function", "first"), [("run", "demo"), ("sweep", "demo"), ("train", "demo"), ("reproduce", "amazon")]
)
def test_a_misspelt_keyword_is_named(function, first):
    with pytest.raises(InputError, match=r"unknown argument 'lable'.*label"):
        getattr(san_search, function)(first, lable="stars")


def test_a_keyword_is_corrected_to_the_nearest_one_and_refused_for_another_kind_of_task():
    with pytest.raises(InputError, match="unknown argument 'trails'; did you mean 'trials'"):
        san_search.run("demo", trails=3)
    with pytest.raises(InputError, match="label is for text models"):
        san_search.run({"x": {"choices": [1]}}, trainable=len, mode="min", label="stars")


def test_durations():
    assert [parse_duration(text) for text in ("90s", "30m", "1H 30min", "0.5 hours", 7)] == [90, 1800, 5400, 1800, 7]
    with pytest.raises(InputError, match="a number and a unit"):
        parse_duration("30")
