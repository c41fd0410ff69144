"""What the name of a file, a folder or a key says about the rows in it."""

import re
from pathlib import Path

from san_search.text.data.readers.tasks import TASK_FILE

#: This split is dev, or for test where the data has dev rows and no test rows.
EVAL = "eval"
#: The split that each name stands for. Unlabeled rows have none.
_UNAMBIGUOUS = {"train": "train", "training": "train", "test": "test", "testing": "test", "unlabel": ""}
_UNAMBIGUOUS |= dict.fromkeys(["dev", "val", "valid", "validation"], "dev") | dict.fromkeys(
    ["unlabeled", "unlabelled"], ""
)
SPLIT_NAMES = _UNAMBIGUOUS | {"eval": EVAL, "evaluation": EVAL, "unsup": "", "unsupervised": ""}
SPLIT_NAMES |= dict.fromkeys(["validate", "validating", "devel", "develop", "development", "trial"], "dev")
SPLIT_NAMES |= {f"{held}{gap}out": "test" for held in ("hold", "held") for gap in ("", "_", "-", " ")}
SPLIT_NAMES |= {name + end: split for name, split in SPLIT_NAMES.items() for end in ("set", "data")}

_WORD = rf"(?P<word>{'|'.join(sorted(SPLIT_NAMES, key=len, reverse=True))})"
_WITH_SPLIT = re.compile(rf"(?:(?P<rest>.+)[._ -])?{_WORD}", re.I), re.compile(rf"{_WORD}[._ -](?P<rest>.+)", re.I)
#: Two words of a name meet at a separator, before a capital, or between a letter and a digit.
_WORD_BREAK = r"(?:[\W_]+|(?<=[a-z])(?=[A-Z])|(?<=[A-Za-z])(?=\d)|(?<=\d)(?=[A-Za-z]))"
_WITH_SPLIT_INSIDE = re.compile(rf"(?:(?P<rest>.+?){_WORD_BREAK})??(?i:{_WORD})(?:{_WORD_BREAK}(?P<end>.*))?")
#: Words that tell the state of a file, and not what its texts are about.
_STATES = {"annotated", "clean", "data", "final", "full", "gold", "labeled", "labelled", "labels", "raw", "set", "with"}
_SHARD = re.compile(r"(?:^|[-_.])\d+-of-\d+(?:-[0-9a-f]+)?$|^part-\d{5}.*")
#: Files that never hold rows.
NOT_DATA = re.compile(
    r"readme|licen[cs]e|changelog|dataset_(infos?|dict)|(sample|example)[-_ ]?submission.*|submission[-_]example", re.I
)
#: Files that usually describe the data beside them, though a user may give such a name to a table of rows.
SIDE_FILE = re.compile(
    r"(.*[-_])?(class(es)?|categories|labels?|id2label|label2id|mapping|meta(data)?|citation|submission)"
    r"([-_]?(names|map.*))?|description",
    re.I,
)


def stem_of(file: Path) -> str:
    """Return a file's name without its format's suffix. The `.train` of `cooking.train` is kept."""
    if task := TASK_FILE.fullmatch(file.name):
        return task["domain"]
    return file.name if file.suffix[1:].lower() in SPLIT_NAMES else file.stem


def without_shard(stem: str) -> str:
    """Return `train` for `train-00000-of-00002`."""
    return _SHARD.sub("", stem)


def find_split(name: str) -> tuple[str, str] | None:
    """Return the split and the rest of a name such as `test` or `shop_train`, or None if it has no split."""
    match = _match(name)
    return (SPLIT_NAMES[match["word"].lower()], match["rest"] or "") if match else None


def splits_of(names: set[str]) -> dict[str, tuple[str, str]]:
    """Return the split and the domain of each of a folder's names that stands for a split.

    A lone `blood_test` does not, and a rarer word such as `development` does only beside a training file.
    """
    words = {name: found for name in names if (found := _word_and_rest(name))}
    if not any(SPLIT_NAMES[word] == "train" for word, _ in words.values()):
        words = {name: (word, rest) for name, (word, rest) in words.items() if word in _UNAMBIGUOUS}
    splits = {name: (SPLIT_NAMES[word], rest) for name, (word, rest) in words.items()}
    labelled = [(split, rest) for split, rest in splits.values() if split]
    if len({split for split, _ in labelled}) < 2 and all(rest for _, rest in labelled):
        return {}
    return {name: (split, _domain(split, rest, list(splits.values()))) for name, (split, rest) in splits.items()}


def doubtful_split(names: set[str]) -> tuple[str, str] | None:
    """Return a name that may stand for a split, and another that may be its counterpart though it names no split."""
    words = {name: _word_and_rest(name) for name in sorted(names)}
    plain = [name for name, found in words.items() if not found]
    for name, (word, rest) in ((name, found) for name, found in words.items() if found):
        for other in plain if _UNAMBIGUOUS.get(word) else ():
            if _UNAMBIGUOUS[word] == "train" or _words(rest) <= _words(other):
                return name, other
    return None


def _match(name: str) -> re.Match[str] | None:
    return _WITH_SPLIT[0].fullmatch(name) or _WITH_SPLIT[1].fullmatch(name)


def _word_and_rest(name: str) -> tuple[str, str] | None:
    """Return a name's word for a split and the rest. The word may stand anywhere, as in `shop_test_gold`."""
    if match := _match(name):
        return match["word"].lower(), match["rest"] or ""
    match = _WITH_SPLIT_INSIDE.fullmatch(name)
    return (match["word"].lower(), "_".join(filter(None, match.group("rest", "end")))) if match else None


def _domain(split: str, rest: str, every: list[tuple[str, str]]) -> str:
    """Return the domain of the training file that a file belongs to, as `shop_test_gold` does to `shop_train`.

    Other added words give a domain of its own, if they tell several files of one split apart or are all of its name.
    """

    def is_near(one: str, other: str) -> bool:
        fewer, more = sorted((_words(one), _words(other)), key=len)
        return bool(fewer) and fewer <= more

    trained = sorted({other for its, other in every if its == "train"})
    if split == "train" or rest in trained:
        return rest
    if same := [other for other in trained if _words(other) == _words(rest)]:
        return same[0]
    near = [other for other in trained if split and is_near(rest, other)]
    is_alone = len(near) == 1 and sum(its == split and is_near(other, near[0]) for its, other in every) == 1
    return near[0] if is_alone else rest


def _words(name: str) -> set[str]:
    unversioned = re.sub(r"(?<![^\W_])[vV]\d+", "", name)
    return {word.lower() for word in re.split(_WORD_BREAK, unversioned) if word} - _STATES
