"""What the name of a file, a folder or a key says about the rows in it."""

import re
from pathlib import Path

from san_search.data.readers.tasks import TASK_FILE

#: Stands for dev, or for test where the data has dev rows and no test rows.
EVAL = "eval"
#: The split that each name stands for. Unlabeled rows have none.
_SURE = {"train": "train", "training": "train", "test": "test", "testing": "test", "unlabel": ""}
_SURE |= dict.fromkeys(["dev", "val", "valid", "validation"], "dev") | dict.fromkeys(["unlabeled", "unlabelled"], "")
SPLIT_NAMES = _SURE | {"eval": EVAL, "evaluation": EVAL, "unsup": "", "unsupervised": ""}
SPLIT_NAMES |= dict.fromkeys(["validate", "validating", "devel", "develop", "development"], "dev")
SPLIT_NAMES |= {name + end: split for name, split in SPLIT_NAMES.items() for end in ("set", "data")}

_WORD = rf"(?P<word>{'|'.join(SPLIT_NAMES)})"
_WITH_SPLIT = re.compile(rf"(?:(?P<rest>.+)[._ -])?{_WORD}", re.I), re.compile(rf"{_WORD}[._ -](?P<rest>.+)", re.I)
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
    """A file's name without its format. The `.train` of `cooking.train` is no format."""
    if task := TASK_FILE.fullmatch(file.name):
        return task["domain"]
    return file.name if file.suffix[1:].lower() in SPLIT_NAMES else file.stem


def without_shard(stem: str) -> str:
    """`train` for `train-00000-of-00002`."""
    return _SHARD.sub("", stem)


def find_split(name: str) -> tuple[str, str] | None:
    """The split and the rest of a name such as `test` or `shop_train`."""
    match = _match(name)
    return (SPLIT_NAMES[match["word"].lower()], match["rest"] or "") if match else None


def splits_of(names: set[str]) -> dict[str, tuple[str, str]]:
    """As `find_split`, for those of a folder's names that stand for splits.

    A lone `blood_test` does not, and a rarer word such as `development` does only beside a training file.
    """
    matches = {name: match for name in names if (match := _match(name))}
    if not any(SPLIT_NAMES[match["word"].lower()] == "train" for match in matches.values()):
        matches = {name: match for name, match in matches.items() if match["word"].lower() in _SURE}
    found = {name: split for name in matches if (split := find_split(name))}
    labelled = [(split, rest) for split, rest in found.values() if split]
    return found if len({split for split, _ in labelled}) > 1 or not all(rest for _, rest in labelled) else {}


def _match(name: str) -> re.Match[str] | None:
    return _WITH_SPLIT[0].fullmatch(name) or _WITH_SPLIT[1].fullmatch(name)
