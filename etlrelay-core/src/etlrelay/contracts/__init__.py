"""Contracts: the fields that a table has, their types, and the rules that their values keep."""

from etlrelay.contracts.conformance import conform
from etlrelay.contracts.conversion import Spelling, assignable, readable
from etlrelay.contracts.model import Contract, Field, match_names
from etlrelay.contracts.uniqueness import Uniqueness

__all__ = [
    "Contract",
    "Field",
    "Spelling",
    "Uniqueness",
    "assignable",
    "conform",
    "match_names",
    "readable",
]
