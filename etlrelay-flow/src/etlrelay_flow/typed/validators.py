"""The slow path: making a model of each row, so that its own validators run."""

import json
from collections import defaultdict
from collections.abc import Sequence
from enum import Enum
from typing import Any
from uuid import UUID

import pyarrow as pa
from pydantic import BaseModel, SecretBytes, SecretStr, ValidationError

from etlrelay.contracts import Contract, Field
from etlrelay.diagnostics import no_such
from etlrelay.plugins import Violation
from etlrelay.types import is_sensitive

_MOST_MESSAGES = 20
"""Limits the distinct messages: each needs a mask of the batch, and may quote its row's value."""


def judge(model: Any, table: pa.Table, bad: pa.Array | None) -> Sequence[Violation]:
    """The faults that `model` finds; ValueError if it would change a value."""
    contract: Contract = model.__contract__
    has_sensitive = any(map(is_sensitive, table.schema))
    skipped = [False] * table.num_rows if bad is None else bad.to_pylist()
    faults: dict[tuple[str | None, str], set[int]] = defaultdict(set)
    for index, row in enumerate(table.to_pylist()):
        if skipped[index]:
            continue
        given = {part.name: _opened(row[part.name], part) for part in contract.fields}
        try:
            made = model.model_validate(given, strict=False, by_alias=True)
        except ValidationError as error:
            for detail in error.errors():
                field = str(detail["loc"][0]) if detail["loc"] else None
                said = detail["msg"].removeprefix("Value error, ")
                said = said.removeprefix("Assertion failed, ")
                key = field, f"{field}: {said}" if field else said
                if has_sensitive or (key not in faults and len(faults) >= _MOST_MESSAGES):
                    key = field, f"{field or 'the row'} fails a validator of {contract.name}"
                faults[key].add(index)
            continue
        except Exception as error:
            said = "(its message could show a sensitive value)" if has_sensitive else str(error)
            message = f"a validator of {contract.name} raised {type(error).__name__}: {said}"
            raise ValueError(f"{message}; to reject a row, raise ValueError") from None
        for part, (_, value) in zip(contract.fields, made, strict=False):
            if not _same(_opened(row[part.name], part), value):
                raise ValueError(
                    f"a validator of {contract.name} changes the value of {part.name}, and a "
                    "contract only judges values; change it in a transformation"
                )
    rows = range(table.num_rows)
    return [
        Violation(pa.array([n in failed for n in rows]), "validator", message, field, shows)
        for (field, message), failed in faults.items()
        for shows in [(field,) if field else ()]
    ]


def _opened(value: Any, field: Field) -> Any:
    """A fresh copy of `value`, with its JSON parsed."""
    if value is None:
        return None
    if field.type == pa.json_():
        return json.loads(value)
    if pa.types.is_struct(field.type):
        return {part.name: _opened(value[part.name], part) for part in field.parts}
    return [_opened(item, field.parts[0]) for item in value] if field.parts else value


def stored(value: Any, field: Field) -> Any:
    """A model's value, or a plain one, as a column holds it."""
    if isinstance(value, SecretStr | SecretBytes):
        value = value.get_secret_value()
    if value is None or field.type == pa.json_():
        return None if value is None else json.dumps(value)
    if pa.types.is_list(field.type):
        return [stored(item, field.parts[0]) for item in value]
    if not field.parts:
        return str(value) if isinstance(value, UUID) else getattr(value, "_value_", value)
    names = [part.name for part in field.parts]
    if isinstance(value, BaseModel):
        value = dict(zip(names, (item for _, item in value), strict=False))
    for key in value.keys() - set(names):
        raise TypeError(no_such("field", key, names, f"{field.name} has no"))
    return {part.name: stored(value.get(part.name), part) for part in field.parts}


def _same(given: Any, made: Any) -> bool:
    if isinstance(made, BaseModel) and isinstance(given, dict):
        return _same(list(given.values()), [value for _, value in made])
    if isinstance(made, list) and isinstance(given, list):
        return len(given) == len(made) and all(map(_same, given, made))
    if isinstance(made, SecretStr | SecretBytes):
        made = made.get_secret_value()
    elif isinstance(made, Enum):
        made = made.value
    elif isinstance(made, UUID):
        given = UUID(given)
    return bool(given == made or (given != given and made != made))
