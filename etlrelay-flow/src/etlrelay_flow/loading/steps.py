"""One step of a flow."""

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, get_origin

from etlrelay.diagnostics import Problem, no_such, suggestion
from etlrelay.plugins import Component, Context, OptionsError, PluginError, must_be
from etlrelay_flow.findings import Findings, Place, Severity, worded
from etlrelay_flow.loading.parameters import Parameters
from etlrelay_flow.plan import FROM, READ, WRITE, Allowance, Node

_SETTINGS = ("id", "max_rejected", "prefix")
NAME = re.compile(r"[\w-]+")


def load_step(
    step: object,
    flow: str,
    index: int,
    place: Place,
    context: Context,
    parameters: Parameters,
    findings: Findings,
) -> tuple[Node, Any]:
    """The step's node, not yet linked to any other, and the value under its one key."""
    node = Node(f"{flow}[{index}]", "?", flow, place)
    if not isinstance(step, Mapping):
        findings.add(place, f"a step {must_be('a mapping', step)}; write it as NAME: OPTIONS")
        return node, None
    names = [READ, WRITE, FROM, "use", *context.plugins.names("processor")]
    keys = sorted((key for key in step if key not in _SETTINGS), key=lambda key: key not in names)
    if not keys:
        findings.add(place, "this step has no action, such as read, where or write")
    for key in keys[1:]:
        advice = '; indent it if it is an option, or start a step with "- "'
        hint = suggestion(key, _SETTINGS) or advice
        findings.add(place.at(key), f'this step is "{keys[0]}" already{hint}', in_key=True)
    node = _with_settings(node, step, findings)
    if not keys:
        return node, None
    node, value = replace(node, kind=str(keys[0]), place=place.at(keys[0])), step[keys[0]]
    if node.kind in (READ, WRITE, FROM):
        return node, value
    try:
        node = replace(node, model=context.plugins.component("processor", node.kind))
    except PluginError as error:
        message = no_such("step", node.kind, names, "no") if error.code == "unknown-name" else error
        findings.add(node.place, str(message), error.code, in_key=True)
        return node, value
    return _with_options(node, value, context, parameters, findings), value


def note_problem(
    node: Node, problem: Problem, findings: Findings, severity: Severity = "error"
) -> None:
    """Report a problem with one of the step's options, at that option's place."""
    if node.bare is not None and problem.path[:1] == (node.bare,):
        problem = replace(problem, path=problem.path[1:])
    place, message = node.place.at(*problem.path), worded(problem.under(node.kind))
    findings.add(place, message, problem.code, severity, in_key=problem.in_key)


def _with_settings(node: Node, step: Mapping[Any, Any], findings: Findings) -> Node:
    if "id" in step:
        if isinstance(step["id"], str) and NAME.fullmatch(step["id"]):
            node = replace(node, id=step["id"])
        else:
            findings.add(node.place.at("id"), "id: must be made of letters, digits, _ and -")
    if isinstance(prefix := step.get("prefix", ""), str):
        node = replace(node, prefix=prefix)
    else:
        findings.add(node.place.at("prefix"), f"prefix: {must_be('text', prefix)}")
    if "max_rejected" in step:
        given = re.fullmatch(r"(\d{1,18})|(100|\d\d?(?:\.\d+)?) ?%", str(step["max_rejected"]))
        if given:
            return replace(node, max_rejected=Allowance(float(given[1] or given[2]), not given[1]))
        message = "max_rejected: must be a number of rows, or a share such as 1%"
        findings.add(node.place.at("max_rejected"), message)
    return node


def _with_options(
    node: Node, value: Any, context: Context, parameters: Parameters, findings: Findings
) -> Node:
    assert node.model is not None
    failures = []
    for bare, options in _interpretations(node.model, value):
        try:
            filled = parameters.fill(options, node.model.holds_sql)
            if "type" in filled:
                raise OptionsError([Problem(("type",), 'unknown key "type"', in_key=True)])
            component = context.parse("processor", {"type": node.kind, **filled})
            contract = context.contracts.get(str(filled.get("contract")))
            return replace(node, component=component, bare=bare, options=options, contract=contract)
        except OptionsError as error:
            failures.append((replace(node, bare=bare), error.problems))
    failed, problems = (
        failures[0] if failures else (node, [Problem((), must_be("a mapping", value))])
    )
    for problem in problems:
        note_problem(failed, problem, findings)
    return node


def main_option(model: type[Component]) -> str | None:
    """The option that may be given bare, as in `where: x > 1`."""
    fields = {field.alias or name: field for name, field in model.model_fields.items()}
    required = [key for key, field in fields.items() if field.is_required()] or list(fields)
    return required[0] if len(required) == 1 else None


def _interpretations(
    model: type[Component], value: Any
) -> list[tuple[str | None, Mapping[str, Any]]]:
    """What `value` may be: all the options, or the main one bare. The likelier comes first."""
    fields = {field.alias or name: field for name, field in model.model_fields.items()}
    main = main_option(model)
    if value is None:
        return [(None, {})]
    if not isinstance(value, Mapping):
        return [(main, {main: value})] if main else []
    if main is None or get_origin(fields[main].annotation) not in (dict, Mapping):
        return [(None, value)]
    if not value.keys() & fields.keys():
        return [(main, {main: value})]
    # As in `derive: {columns: a + b}`, where a column happens to have the option's name.
    return [(None, value), (main, {main: value})] if len(fields) == 1 else [(None, value)]
