from typing import TYPE_CHECKING, Annotated, Unpack

from typer import Argument

import san_search
from san_search.cli import options as o
from san_search.cli.printing import emit, facts, table
from san_search.cli.reading import reads_data
from san_search.text.data.read_flags import ReadFlags

if TYPE_CHECKING:
    from san_search.text.data.overview import Inspection

#: With more labels than this, they are listed below the domains instead of beside them.
LABEL_COLUMNS = 8


@reads_data
def inspect(
    data: Annotated[str, Argument(metavar="DATA", help=o.DATA_HELP)],
    store: o.Store = None,
    as_json: o.Json = False,
    **reading: Unpack[ReadFlags],
) -> None:
    """Show how data is read: its labels, split and duplicates."""
    emit(san_search.inspect(data, **reading), as_json, _print)


def _print(found: "Inspection") -> None:
    beside = list(found["labels"]) if len(found["labels"]) <= LABEL_COLUMNS else []
    rows = [
        [name, found["domains"][name], found["unlabeled_by_domain"][name], *(counts[it] for it in beside)]
        for name, counts in found["labels_by_domain"].items()
    ]
    table(["domain", "rows", "unlabeled", *(f"label {name}" for name in beside)], rows)
    if found["labels"] and not beside:
        table(["label", "rows"], found["labels"].items())
    unit, empty = found["lengths"]["unit"], found["lengths"]["empty"]
    lengths = {name: size for name, size in found["lengths"].items() if isinstance(size, int) and name != "empty"}
    sharing = found["test_sharing_a_text"]
    kept = "" if found["split_given"] else ", each kept in one fold"
    facts(
        [
            ("data", f"{found['data']}: {found['rows']:,} rows, {found['labeled']:,} labelled"),
            *([("texts", ", ".join(found["text_columns"]))] if found["text_columns"][1:] else []),
            *([("labels", "several to a row")] if found["several_labels"] else []),
            ("lengths", f"{_listed(lengths)} {unit}; {empty:,} empty"),
            ("split", f"{_listed(found['split'])} ({'as given' if found['split_given'] else 'by seed'})"),
            *([("groups", f"{found['groups']:,}{kept}")] if found["groups"] else []),
            ("duplicates", f"{found['duplicates']:,} rows repeat an earlier one"),
            ("  within", _listed(found["duplicates_within"])),
            ("  across", _listed(found["duplicates_across"])),
            ("  conflicts", f"{found['texts_with_conflicting_labels']:,} texts are labelled in different ways"),
            ("near-copies", f"{found['near_copies']:,} more rows nearly repeat an earlier one"),
            ("  across", _listed(found["near_copies_across"])),
            *([("shared texts", f"{sharing:,} test rows have one text of a training row")] if sharing else []),
            *(("note", note) for note in found["notes"]),
        ]
    )


def _listed(counts: dict[str, int]) -> str:
    return ", ".join(f"{name.replace('_', ' ')} {count:,}" for name, count in counts.items())
