"""Reading contracts from YAML, and validating rows against them."""

from etlrelay_arrow.contracts.comparison import mismatches
from etlrelay_arrow.contracts.conformance import cast_plainly, conform, without_nulls
from etlrelay_arrow.contracts.conversion import (
    LARGEST_EXACT_INTEGER,
    assignable,
    convert,
    convert_option,
    each_distinct,
    readable,
    survives_as_float,
)
from etlrelay_arrow.contracts.spec import FieldSpec, constrain, parse_contracts
from etlrelay_arrow.contracts.uniqueness import Uniqueness
from etlrelay_arrow.contracts.widening import merged_types, widened

__all__ = [
    "LARGEST_EXACT_INTEGER",
    "FieldSpec",
    "Uniqueness",
    "assignable",
    "cast_plainly",
    "conform",
    "constrain",
    "convert",
    "convert_option",
    "each_distinct",
    "merged_types",
    "mismatches",
    "parse_contracts",
    "readable",
    "survives_as_float",
    "widened",
    "without_nulls",
]
