"""Changes to the space of a stored search, with which it goes on under the same name."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from san_search.record.dimensions import Dimension
from san_search.record.record import Record
from san_search.record.spec import Spec
from san_search.support.errors import InputError
from san_search.support.masking import secrets_in
from san_search.support.nesting import hoisted
from san_search.support.settings import Settings

if TYPE_CHECKING:
    from san_search.search.search import SearchRequest


@dataclass(frozen=True)
class Revision:
    #: The fields of the spec that change.
    fields: dict[str, Any] = field(default_factory=dict)
    #: The new entries of `start`, which are queued as trials.
    points: list[Settings] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def apply(self, record: Record) -> None:
        """Change the record as its writer. A trial that is queued twice, after an interruption, runs once."""
        for point in self.points:
            record.requests.send("add", point)
        if self.fields:
            record.revise(**self.fields)

    def send(self, record: Record, trials: int | None) -> None:
        """Leave it for the record's writer, with a new number of trials if there is one."""
        record.requests.send("revise", {"fields": self.fields, "points": self.points, "trials": trials})


def apply_revisions(record: Record) -> bool:
    """Apply what other processes have sent, and return whether there was any."""
    for request in (requests := record.requests.waiting("revise")):
        fields = request.content["fields"]
        if "space" in fields:
            # An objective may have asked for new hyperparameters since this was sent.
            fields["space"] |= {key: it for key, it in record.spec.space.items() if key not in fields["space"]}
        Revision(fields, request.content["points"]).apply(record)
        if trials := request.content["trials"]:
            record.note(trials=max(trials, len(record.runs["trial"])))
        request.remove()
    return bool(requests)


def revision_of(request: "SearchRequest", spec: Spec) -> Revision:
    """Return what the request's space and `--range` change. Any other difference is left for the request to refuse."""
    space, old = request.space, spec.space_content
    # A new release may change a shipped space, and a search goes on with its own copy.
    new = old if space.shipped and space.source == spec.space_source else request.stored_content()
    edited = [key for key, written in new["space"].items() if written != old["space"].get(key)]
    # What was fixed or had no effect at the start stays out of the space.
    edited = [key for key in edited if key in spec.space or key not in (*old["space"], *spec.fixed)]
    dimensions = {key: space.dimensions[key] for key in edited}
    # Each hyperparameter must follow those that its condition names, as it does in the space that was read.
    order = [key for key in (*(space.dimensions if edited else ()), *spec.space) if key in spec.space | dimensions]
    given = request.checked(spec.settings)[1]
    revised = request.with_ranges(
        {key: (spec.space | dimensions)[key] for key in order}, spec.settings | new["settings"] | given
    )
    added = [key for key in revised if key not in spec.space]
    _check_added(added, revised, spec)

    had, now = hoisted(old["settings"], added), hoisted(new["settings"], added)
    gained = {key: it for key, it in now.items() if key not in had and (key in added or it == {})}
    settings = gained | {key: it for key, it in hoisted(given, added).items() if key in added}
    kept = {key: it for key, it in had.items() if key in now or key not in added}
    content = {key: it for key, it in old.items() if key != "start"} | {"space": old["space"] | new["space"]}
    content |= {"settings": kept | gained if new is not old else had}
    content |= {"start": new["start"]} if "start" in new else {}
    ranges = {key: text for key, text in spec.ranges.items() if key not in edited}
    fields = {
        "space": revised,
        "space_content": content,
        "settings": settings | hoisted(spec.settings, added),
        "ranges": ranges | {space.recipe.setting_name(key): text for key, text in request.ranges.items()},
    }
    points = [point for point in new.get("start", ()) if point not in old.get("start", ())]
    notes = _notes(spec, revised, [key for key in added if key not in fields["settings"] and not spec.learns_space])
    if outlasting := [f"{key}={text}" for key, text in ranges.items() if key not in request.ranges]:
        notes.append(f"an earlier --range still holds: {', '.join(outlasting)}; give another to change it")
    return Revision(
        {name: value for name, value in fields.items() if value != getattr(spec, name)},
        [{key: it for key, it in point.items() if key in revised or spec.learns_space} for point in points],
        notes,
    )


def _check_added(added: list[str], space: dict[str, Dimension], spec: Spec) -> None:
    for key in added:
        if key in spec.fixed or key == "seed":
            raise InputError(f"{key} is fixed in {spec.name}; to search it, give another --name")
        if any(secrets_in({key: it}) for it in space[key].get("choices", ())):
            raise InputError(f"{key} holds a secret, which would be stored; give it under settings, or rename it")


def _notes(spec: Spec, space: dict[str, Dimension], without_default: list[str]) -> list[str]:
    notes = []
    if changed := [key for key, dimension in space.items() if dimension != spec.space.get(key)]:
        notes.append(f"the space has changed for {', '.join(changed)}, and the earlier trials are kept")
    if without_default:
        advice = "if your code now needs one, put the value that they had under settings"
        notes.append(f"the earlier trials have no {', '.join(without_default)}, also when they are repeated; {advice}")
    return notes
