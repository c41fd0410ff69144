"""The specs of earlier formats, brought up to the present one as they are read."""

import contextlib
from pathlib import Path
from typing import Any

from san_search.record.trial_folder import CHECKPOINT, TRIALS
from san_search.support.masking import mask_text, masked, secrets_in

#: Format 3 changed these defaults. An older record keeps the split, the features and the scores that it began with.
BEFORE_FORMAT_3 = {"near_copies": "apart", "numeric_labels": "classes", "least_texts": 1, "least_domain_rows": 0}
#: Up to format 3, each kind of file had a folder of its own. These are their names in a trial's folder.
OLD_FOLDERS = {"checkpoints": CHECKPOINT, "weights": "weights.safetensors", "held_out": "held_out.safetensors"}


def move_into_trial_folders(folder: Path) -> None:
    """Move an older record's files to where they belong. After an interruption, it goes on where it was."""
    for old, name in OLD_FOLDERS.items():
        for path in folder.glob(f"{old}/*.safetensors"):
            (folder / TRIALS / path.stem).mkdir(parents=True, exist_ok=True)
            path.replace(folder / TRIALS / path.stem / name)
        with contextlib.suppress(OSError):
            (folder / old).rmdir()


def migrated(stored: dict[str, Any], version: int) -> dict[str, Any]:
    for migrate in (_from_format_1, _from_format_2)[version - 1 :]:
        stored = migrate(stored)
    return stored


def _from_format_1(stored: dict[str, Any]) -> dict[str, Any]:
    """Every record was of a text model then, and its objective was one of two."""
    name = stored["settings"]["objective"]
    label = {"accuracy": "dev accuracy", "macro_f1": "dev macro-F1"}[name]
    objective = {"metric": f"dev_{name}", "label": label, "percent": True}
    return stored | {"task": "text", "objective": objective, "reported": ["dev_accuracy", "dev_macro_f1", "device"]}


def _from_format_2(stored: dict[str, Any]) -> dict[str, Any]:
    if stored["task"] != "text":
        return _without_secrets(stored)
    # Only `--group` grouped the rows then. The empty name keeps a column such as the author from doing so.
    options = stored["data"]["options"]
    data = stored["data"] | {"options": options | {"group": options.get("group") or ""}}
    given = {key: value for key, value in BEFORE_FORMAT_3.items() if key != "least_texts"} | stored.get("given", {})
    return stored | {"data": data, "settings": BEFORE_FORMAT_3 | stored["settings"], "given": given}


def _without_secrets(stored: dict[str, Any]) -> dict[str, Any]:
    """These formats kept secrets in plain text, which must not pass into new reports or into MLflow."""
    secrets, content = secrets_in(stored["settings"]).values(), stored["space_content"]
    return stored | {
        "old_secrets": list(secrets),
        "settings": masked(stored["settings"]),
        "space_content": content | {"settings": masked(content["settings"])},
        "arguments": [mask_text(word, secrets) for word in stored["arguments"]],
    }
