"""What a search and a sweep ask for alike: a space, and flags that change it."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

from san_search.execution.task import Recipe, Start, Task, as_flags
from san_search.record.dimensions import Dimension
from san_search.record.record import Record
from san_search.record.secrets import find_secrets
from san_search.record.spec import Spec
from san_search.search.arguments import MAX_REPEATS, budget_start
from san_search.search.lifecycle import Request
from san_search.search.spaces import BUDGET_KEYS, Space
from san_search.support.errors import InputError
from san_search.support.masking import masked, secrets_in
from san_search.support.nesting import hoisted
from san_search.support.settings import Settings

COMMANDS = {"search": "run", "sweep": "sweep"}


@dataclass(frozen=True, kw_only=True)
class SpaceRequest(Request):
    space: Space
    asked: Recipe = field(default_factory=Recipe)
    start_from: str | None = None
    #: In seconds. It takes the place of the space's.
    trial_timeout: float | None = None
    #: The clock of the time budget, and the moment at which that began.
    clock: Callable[[], float] = time.monotonic
    started: float = field(default_factory=budget_start)

    @property
    def stem(self) -> str:
        return self.space.stem

    def fixed(self, space: dict[str, Dimension], changes: Settings) -> list[str]:
        """The hyperparameters that `--set` takes out of the space."""
        return []

    def inherited(self, old: Record) -> Settings | None:
        """The settings of the training in `--from` that this record repeats."""
        return None

    def start(self, start: Start) -> Start:
        """Add what only this kind of record tells its task."""
        return start

    def complete(self, spec: Spec, old: Record | None) -> Spec:
        """Add what only this kind of record has, or refuse what it cannot do."""
        return spec

    def note_timeout(self, record: Record) -> None:
        if timeout := self.trial_timeout or self.space.trial_timeout:
            record.note(trial_timeout=timeout)

    def describe(self) -> tuple[Spec, Task]:
        space, asked, kind = self.space, self.asked, Task.named(self.space.task)
        old = Record(self.store.existing(self.start_from)) if self.start_from else None
        if old and old.spec.task != space.task:
            raise InputError(f"{old.spec.name} trains {old.spec.data['name']} in another way; drop --from")
        inherited = self.inherited(old) if old else None
        written, changes, secrets = self.checked(inherited or {})
        set_now = changes | ({"method": asked.method} if asked.method else {})
        fixed = self.fixed(space.dimensions, set_now)
        varied = {key: dimension for key, dimension in space.dimensions.items() if key not in fixed}
        earlier = old.spec if old else None
        start = Start(space.source, written, replace(asked, settings=changes), varied, earlier, inherited, fixed)
        task, setup = kind.begin(self.start(start), self.store.cache)
        task.secrets = find_secrets(setup.settings, secrets, self.store)
        flags = as_flags({"method": asked.method, "preset": asked.preset, "from": self.start_from}, changes)
        spec = Spec(
            kind=self.KIND,
            space_source=space.source,
            space_content=self._lasting(),
            task=space.task,
            objective=setup.objective,
            reported=setup.reported,
            data=setup.data,
            preset=setup.preset,
            settings=setup.settings,
            given=setup.given,
            space=setup.space,
            seeded_trials=setup.points,
            arguments=[COMMANDS[self.KIND], space.source, *setup.flags, *flags],
            seeds_used=old.spec.seeds_used + MAX_REPEATS if old else 0,
            notes=[
                *setup.notes,
                *(
                    f"{key} is set to {set_now[key] if set_now[key] != '' else 'none'}, so it is not searched"
                    for key in fixed
                ),
            ],
        )
        return self.complete(spec, old), task

    def differences(self, spec: Spec) -> tuple[list[str], Task | None]:
        """A shipped space is not compared with its stored self, so that a new release may change it."""
        space, asked, kind = self.space, self.asked, Task.named(self.space.task)
        if spec.task != space.task:
            return [f"it was a {spec.kind} on {spec.data['name']}, with a space of another kind"], None
        written, changes, secrets = self.checked(spec.settings)
        named = {key: value for key, value in (("method", asked.method), ("preset", asked.preset)) if value is not None}
        given = {key: value for key, value in (changes | named).items() if key not in kind.MACHINE_SETTINGS}
        stored = {"preset": spec.preset} | spec.settings
        # What was typed may stand for another value in the settings, as `pretrained=auto` does.
        given = {key: value for key, value in given.items() if f"{key}={value}" not in spec.arguments}
        given = {key: value for key, value in given.items() if (key, value) not in spec.given.items()}
        found = _differences({key: stored.get(key) for key in given}, given)
        found += [f"{key} was searched, and is now set" for key in self.fixed(spec.space, changes | named)]
        if unreached := [key for key in spec.space if hoisted(spec.settings, [key]) != spec.settings]:
            return [f"it was begun by a release in which {unreached[0]} never reached the nested settings"], None
        if space.shipped and space.source == spec.space_source:
            written = replace(written, data=None)
        else:
            # The data may have moved, as from a cluster's head. Its checksum is what counts.
            found += _differences({**spec.space_content, "data": written.data}, self._lasting())
        if found:
            return found, None
        task, found = kind.resume(written, replace(asked, settings=changes), spec, self.store.cache)
        task.secrets = find_secrets(spec.settings, secrets, self.store)
        return found, task

    def checked(self, stored: Settings) -> tuple[Recipe, Settings, dict[str, Any]]:
        """Return the space's recipe and the checked values of `--set`, both masked, and the secrets that they held."""
        written = self.space.recipe
        changes = Task.named(self.space.task).check_changes(written, self.asked, self.space.dimensions, stored)
        secrets = secrets_in(written.settings) | secrets_in(changes)
        return replace(written, settings=masked(written.settings)), masked(changes), secrets

    def _lasting(self) -> dict[str, Any]:
        """What a space may not change under one name."""
        content, machine = self.space.as_written(), Task.named(self.space.task).MACHINE_SETTINGS
        content["settings"] = masked({key: it for key, it in content["settings"].items() if key not in machine})
        return {key: value for key, value in content.items() if key not in (*BUDGET_KEYS, "resources")}


def _differences(old: dict[str, Any], new: dict[str, Any], within: str = "") -> list[str]:
    found = []
    for key in old | new:
        was, now = old.get(key), new.get(key)
        if isinstance(was, dict) and isinstance(now, dict):
            found += _differences(was, now, f"{within}{key}.")
        elif was != now:
            was, now = ("not given" if value is None else value for value in (was, now))
            found.append(f"{within}{key} was {was}, and is now {now}")
    return found
