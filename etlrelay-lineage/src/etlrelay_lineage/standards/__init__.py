"""Contracts as files: ODCS for data, DTCS for transformations, DPCS for pipelines."""

from etlrelay_lineage.standards.exporting import write_contracts
from etlrelay_lineage.standards.odcs_reading import read_contract

__all__ = ["read_contract", "write_contracts"]
