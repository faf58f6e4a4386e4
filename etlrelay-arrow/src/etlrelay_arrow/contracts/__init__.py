"""Contracts: the fields that a table has, their types, and the rules that their values keep."""

from etlrelay.contracts.conformance import cast_plainly, conform, without_nulls
from etlrelay.contracts.conversion import (
    LARGEST_EXACT_INTEGER,
    Spelling,
    assignable,
    convert,
    convert_option,
    each_distinct,
    readable,
    survives_as_float,
)
from etlrelay.contracts.model import Contract, Field, match_names
from etlrelay.contracts.spec import FieldSpec, constrain, parse_contracts
from etlrelay.contracts.uniqueness import Uniqueness
from etlrelay.contracts.widening import widened

__all__ = [
    "LARGEST_EXACT_INTEGER",
    "Contract",
    "Field",
    "FieldSpec",
    "Spelling",
    "Uniqueness",
    "assignable",
    "cast_plainly",
    "conform",
    "constrain",
    "convert",
    "convert_option",
    "each_distinct",
    "match_names",
    "parse_contracts",
    "readable",
    "survives_as_float",
    "widened",
    "without_nulls",
]
