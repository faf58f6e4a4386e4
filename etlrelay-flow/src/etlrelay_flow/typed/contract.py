"""Contracts as pydantic models."""

import inspect
from functools import partial
from typing import Any, ClassVar

from pydantic import BaseModel

from etlrelay.contracts import Contract
from etlrelay_flow.typed.fields import BEFORE_TYPES, compile_field
from etlrelay_flow.typed.validators import judge

_CHANGES_VALUES = ("str_strip_whitespace", "str_to_lower", "str_to_upper", "coerce_numbers_to_str")
_JUDGES_VALUES = ("str_min_length", "str_max_length", "allow_inf_nan")


class DataContract(BaseModel):
    """The fields of a table. Annotations and constraints are checked on whole columns.

    If the class has validators, it is also instantiated for each row, which is far slower. What
    cannot be honoured is a TypeError when the class is defined. To give a version, write
    `class C(DataContract, version="1.1.0")`.
    """

    __contract__: ClassVar[Contract]

    def __init_subclass__(cls, version: str = "1.0.0", **more: Any) -> None:
        super().__init_subclass__(**more)

    @classmethod
    def __pydantic_init_subclass__(cls, version: str = "1.0.0", **more: Any) -> None:
        if not cls.__pydantic_fields_complete__:
            raise TypeError(f"{cls.__name__} names a type that is not defined yet; define it first")
        fields, slow = [], _has_validators(cls)
        for name, info in cls.model_fields.items():
            try:
                field, needs_model = compile_field(name, info)
            except ValueError as error:
                raise TypeError(f"{cls.__name__}.{name}: {error}") from None
            fields.append(field)
            slow = slow or needs_model
        cls.__contract__ = Contract(
            cls.__name__,
            tuple(fields),
            version,
            inspect.cleandoc(cls.__doc__ or ""),
            partial(judge, cls) if slow else None,
        )


def _has_validators(model: type[BaseModel]) -> bool:
    """Whether the model has checks that need an instance per row; TypeError if unsupported."""
    found, config = model.__pydantic_decorators__, model.model_config
    validators: dict[str, Any] = {**found.validators, **found.root_validators}
    validators |= {**found.field_validators, **found.model_validators}
    for name, validator in validators.items():
        if validator.info.mode != "after":
            raise TypeError(f"{model.__name__}.{name}: {BEFORE_TYPES}")
    for key in _CHANGES_VALUES:
        if config.get(key):
            message = "would change values; do that in a transformation"
            raise TypeError(f"{model.__name__}: {key} {message}")
    if found.computed_fields:
        name = next(iter(found.computed_fields))
        raise TypeError(f"{model.__name__}.{name}: compute a column in a transformation")
    own_code = model.__pydantic_custom_init__ or model.__pydantic_post_init__
    bases = model.__mro__[: model.__mro__.index(BaseModel)]
    own_schema = any("__get_pydantic_core_schema__" in vars(base) for base in bases)
    judges_values = any(key in config for key in _JUDGES_VALUES)
    return bool(validators or own_code or own_schema or judges_values)
