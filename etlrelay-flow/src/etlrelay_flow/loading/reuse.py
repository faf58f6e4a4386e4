"""`use`: putting a named list of steps in the place of its name."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from etlrelay.diagnostics import suggestion
from etlrelay.plugins import must_be
from etlrelay_flow.findings import Findings, Place
from etlrelay_flow.loading.project import Declaration
from etlrelay_flow.loading.steps import NAME

USE = "use"
_DEEPEST = 20


@dataclass(frozen=True)
class Written:
    """One step as it is written."""

    value: Any
    place: Place
    aliases: tuple[str, ...] = ()
    """Its names besides its id."""
    is_broken: bool = False
    """Whether it is a `use` whose mistake has been reported."""


@dataclass(frozen=True)
class Expander:
    """Gives the steps of a flow, with no `use` among them.

    A list may be used many times, so an id in it gets the id of its `use` in front, or else the
    flow's name. The id of a `use` names its last step.
    """

    declared: Mapping[str, Declaration]
    findings: Findings
    is_taken: bool
    """Whether a plugin has a step called `use`, which then gets what names no list."""

    def steps(
        self, steps: Sequence[Any], place: Place, scope: str, within: tuple[str, ...] = ()
    ) -> Iterator[Written]:
        for index, step in enumerate(steps):
            own = step.get("id") if isinstance(step, Mapping) else None
            names = [own] if isinstance(own, str) and NAME.fullmatch(own) else []
            names = [f"{scope}-{own}", *names] if names and within else names
            if self._is_use(step):
                yield from self._used(step, place.at(index), names, scope, within)
            elif len(names) > 1:
                yield Written({**step, "id": names[0]}, place.at(index), (names[1],))
            else:
                yield Written(step, place.at(index))

    def _is_use(self, step: object) -> bool:
        if not (isinstance(step, Mapping) and USE in step):
            return False
        return not self.is_taken or str(step[USE]) in self.declared

    def _used(
        self,
        step: Mapping[Any, Any],
        place: Place,
        names: list[str],
        scope: str,
        within: tuple[str, ...],
    ) -> Iterator[Written]:
        for key in (key for key in step if key not in (USE, "id")):
            hint = (
                suggestion(key, ["id"]) or '; put it on a step in the list, or start one with "- "'
            )
            self.findings.add(place.at(key), f"use takes only an id{hint}", in_key=True)
        if "id" in step and not names:
            self.findings.add(place.at("id"), "id: must be made of letters, digits, _ and -")
        name, here = step[USE], place.at(USE)
        if not self._is_sound(name, here, within):
            yield Written(None, here, tuple(names), is_broken=True)
            return
        listed = self.declared[name]
        inside = replace(listed.place, used_at=here)
        steps = self.steps(listed.value, inside, names[0] if names else scope, (*within, name))
        last = next(steps)
        for following in steps:
            yield last
            last = following
        yield replace(last, aliases=(*last.aliases, *names))

    def _is_sound(self, name: object, place: Place, within: tuple[str, ...]) -> bool:
        if not isinstance(name, str):
            self.findings.add(place, f"use: {must_be('the name of a list under steps', name)}")
        elif name not in self.declared:
            self.findings.unknown(place, "list of steps", name, self.declared)
        elif name in within:
            route = " -> ".join([*within[within.index(name) :], name])
            self.findings.add(place, f"these lists of steps use each other: {route}", "cycle")
        elif len(within) == _DEEPEST:
            self.findings.add(place, f"use is nested more than the limit of {_DEEPEST} deep")
        elif not (isinstance(steps := self.declared[name].value, list) and steps):
            message = f'"{name}" must be a list of steps, each after a "- "'
            self.findings.add(self.declared[name].place, message)
        else:
            return True
        return False
