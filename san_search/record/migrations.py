"""All that is needed only to open and resume the searches of formats 1 to 7.

A reader changes nothing on disk, so an older search opens in a read-only store. Its first writer marks it as format 8,
which makes earlier releases refuse it, and then moves its files. The rest of its spec stays as it was written, and is
migrated whenever it is read: the secrets that formats 1 and 2 hold are needed to mask the failures in their journals.
"""

import contextlib
import json
import os
from pathlib import Path
from typing import Any

from san_search.record.store import SPEC_FILE, copy_id
from san_search.record.trial_folder import CHECKPOINT, TRIALS
from san_search.support.files import atomic
from san_search.support.masking import mask_text, masked, secrets_in
from san_search.support.objective import Outcome

FORMAT = 8
#: Format 3 changed these defaults. An older record keeps the split, the features and the scores that it began with.
BEFORE_FORMAT_3 = {"near_copies": "apart", "numeric_labels": "classes", "least_texts": 1, "least_domain_rows": 0}
OLD_CHECKPOINTS = "checkpoints"
#: Up to format 3, each kind of file had a folder of its own. These are their names in a trial's folder.
OLD_FOLDERS = {OLD_CHECKPOINTS: CHECKPOINT, "weights": "weights.safetensors", "held_out": "held_out.safetensors"}


def migrated(stored: dict[str, Any], version: int) -> dict[str, Any]:
    """Return the fields of a stored spec as the present format has them."""
    version = stored.pop("begun_in_format", version)
    for migrate in (_from_format_1, _from_format_2)[version - 1 :]:
        stored = migrate(stored)
    if version < 7 and stored["task"] == "text":
        # A cell such as `billing|refund` was one class then.
        stored["data"] = stored["data"] | {"options": stored["data"]["options"] | {"label_separator": ""}}
    return stored


def masked_outcome(outcome: Outcome, old_secrets: list[Any]) -> Outcome:
    """Mask the reason of a failure, which formats 1 and 2 stored as the training gave it."""
    return outcome | {"reason": mask_text(outcome["reason"], old_secrets)} if "reason" in outcome else outcome


def upgrade(folder: Path) -> None:
    """Bring a record's folder to the present format, as its writer. After an interruption, call this again."""
    stored = json.loads((folder / SPEC_FILE).read_bytes())
    if stored["format"] < FORMAT:
        _mark_as_present(folder, stored)
    for old, name in OLD_FOLDERS.items():
        for path in folder.glob(f"{old}/*.safetensors"):
            (folder / TRIALS / path.stem).mkdir(parents=True, exist_ok=True)
            path.replace(folder / TRIALS / path.stem / name)
        with contextlib.suppress(OSError):
            (folder / old).rmdir()


def _mark_as_present(folder: Path, stored: dict[str, Any]) -> None:
    # A new file gives a new `copy_id`, under which `checkpoint_storage` has nothing. Formats 1 and 2 used no such id.
    copies = [copy_id(folder), ""] if stored["format"] < 3 else [copy_id(folder)]
    marked = {"begun_in_format": stored["format"]} | stored
    marked |= {"format": FORMAT, "earlier_copies": [*copies, *stored.get("earlier_copies", ())]}
    before = (folder / SPEC_FILE).stat()
    with atomic(folder / SPEC_FILE) as draft:
        draft.write_text(json.dumps(marked, indent=2))
        draft.chmod(before.st_mode)
        # The store lists its searches in the order of this time.
        os.utime(draft, ns=(before.st_atime_ns, before.st_mtime_ns))


def _from_format_1(stored: dict[str, Any]) -> dict[str, Any]:
    """Add the task and the objective. Format 1 knew only text models, and two objectives."""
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
    """Mask the secrets that formats 1 and 2 kept in plain text, so that they reach no new report and not MLflow."""
    secrets, content = secrets_in(stored["settings"]).values(), stored["space_content"]
    return stored | {
        "old_secrets": list(secrets),
        "settings": masked(stored["settings"]),
        "space_content": content | {"settings": masked(content["settings"])},
        "arguments": [mask_text(word, secrets) for word in stored["arguments"]],
    }
