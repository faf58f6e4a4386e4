"""The step `validate`."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from typing import Self

import pyarrow as pa
import pyarrow.compute as pc
from pydantic import Field, PrivateAttr, ValidationInfo, field_validator, model_validator

from etlrelay.columns import with_column
from etlrelay.contracts import Contract
from etlrelay.diagnostics import Problem, no_such
from etlrelay.plugins import (
    MAIN,
    REJECTED,
    Context,
    Operator,
    Options,
    OptionsError,
    Origin,
    Output,
    Setting,
    Shape,
    Text,
    Violation,
    context_of,
    route,
)
from etlrelay.types import type_name
from etlrelay_arrow.contracts import Uniqueness, conform, mismatches
from etlrelay_duckdb.binding import Bound, SqlStep
from etlrelay_duckdb.database import Database
from etlrelay_duckdb.evaluation import Evaluator
from etlrelay_duckdb.syntax import Expression, as_written

METRICS = "metrics"
_METRICS = pa.schema(dict.fromkeys(("input_count", "valid_count", "rejected_count"), pa.int64()))


class Rule(Options):
    """Something that every row has to satisfy."""

    code: Text
    """The `reason_code` of a row that does not."""
    require: Expression
    """A SQL condition. One that gives null, or fails, is broken."""
    reason: Text | None = None
    """The row's `reason`. By default it quotes the condition."""


class Validate(SqlStep):
    """Rejects the rows that break a rule or a contract, and counts them."""

    keeps_columns = True
    side_outputs = (REJECTED, METRICS)
    summaries = (METRICS,)
    holds_sql = frozenset({"rules"})

    contract: Text | None = None
    """A contract whose fields the rows have to meet. Other columns pass as they are."""
    rules: list[Rule] = Field(default_factory=list)
    """Each with `code`, `require` and `reason`. They are tried in order, before the contract."""

    _contract: Contract = PrivateAttr(default=Contract("", ()))

    @field_validator("contract")
    @classmethod
    def _declared(cls, name: str | None, info: ValidationInfo) -> str | None:
        if name is not None and name not in (contracts := context_of(info).contracts):
            message = no_such("contract", name, contracts, "no")
            raise OptionsError([Problem((), message, "unknown-name")])
        return name

    @model_validator(mode="after")
    def _has_work(self) -> Self:
        if self.contract is None and not self.rules:
            raise OptionsError([Problem((), "needs a contract, rules, or both")])
        return self

    def model_post_init(self, context: object, /) -> None:
        super().model_post_init(context)
        if self.contract is not None and isinstance(context, Context):
            self._contract = context.contracts[self.contract]

    def spread_by(self, inputs: Mapping[str, Shape]) -> dict[str, list[str]] | None:
        """Rows can go to any worker unless a field is unique."""
        return None if self.follows_order() else {}

    def follows_order(self) -> bool:
        """With a unique field, the first row with each value is the one that passes."""
        return any(field.unique for field in self._contract.fields)

    def origin(self, inputs: Mapping[str, Shape], output: str, column: str) -> Origin:
        return Origin(logic="a count of rows") if output == METRICS else Origin.copy(column)

    def prepare(self, inputs: Mapping[str, Shape], setting: Setting) -> Operator:
        """Bind the rules, and check that the input has the contract's fields."""
        shape = inputs[MAIN]
        with self.binder(setting) as binder:
            rules = [
                (rule, binder.condition(rule.require, shape, "rules", index, "require"))
                for index, rule in enumerate(self.rules)
            ]
        fields = {field.name: field for field in shape.schema}
        for field, _ in mismatches(self._contract.fields, shape.schema):
            found = setting.column(shape, field.name, "contract")
            setting.expect(found, False, type_name(field.type), "contract")
        for field in self._contract.fields:
            found = fields.get(field.name, pa.field(field.name, pa.null()))
            fields[field.name] = field.arrow if field.hidden else found.with_type(field.type)
        metrics = replace(shape, schema=_METRICS, groups=(), keys=())
        shapes = {MAIN: shape.having(fields.values()), REJECTED: shape, METRICS: metrics}
        return _Validating(shapes, partial(self.database, setting), rules, self._contract)


class _Validating(Evaluator):
    def __init__(
        self,
        shapes: Mapping[str, Shape],
        connect: Callable[[], Database],
        rules: list[tuple[Rule, Bound]],
        contract: Contract,
    ) -> None:
        super().__init__(shapes, connect)
        self._rules, self._contract, self._uniqueness = rules, contract, Uniqueness(contract)
        self._counts = {MAIN: 0, REJECTED: 0}

    def push(self, table: pa.Table, port: str) -> Iterator[Output]:
        results = self.compute(table, [bound for _, bound in self._rules])
        broken = [
            Violation(
                pc.invert(computed.truth()),
                rule.code,
                rule.reason or f"{as_written(rule.require)} is not true",
                bound.reads[0] if len(bound.reads) == 1 else None,
                bound.reads,
            )
            for (rule, bound), computed in zip(self._rules, results, strict=True)
        ]
        conformed, found = conform(table, self._contract)
        passed = table
        for field, values in zip(conformed.schema, conformed.columns, strict=True):
            passed = with_column(passed, field, values)
        for output in route(table, passed, self._uniqueness.check(conformed, [*broken, *found])):
            self._counts[output.name] += output.table.num_rows
            yield output

    def flush(self, checkpoint: bool) -> Iterator[Output]:
        """In a stream, the metrics are a row for each checkpoint."""
        if checkpoint and any(self._counts.values()):
            yield from self.finish()
            self._counts = dict.fromkeys(self._counts, 0)

    def finish(self) -> Iterator[Output]:
        valid, rejected = self._counts[MAIN], self._counts[REJECTED]
        yield Output(pa.table([[valid + rejected], [valid], [rejected]], schema=_METRICS), METRICS)
