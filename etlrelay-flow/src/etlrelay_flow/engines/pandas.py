"""The engine `pandas`."""

from collections.abc import Iterator, Mapping
from typing import Any

import pandas as pd
import pyarrow as pa

from etlrelay.plugins import FrameEngine
from etlrelay_arrow.objects import table_of


class PandasEngine(FrameEngine):
    """Inputs and outputs are DataFrames."""

    returns = (pd.DataFrame,)

    def frame(self, name: str, rows: pa.Table) -> pd.DataFrame:
        """Use Arrow's types, since NumPy's turn a column of integers with a null into floats."""
        frame: pd.DataFrame = rows.to_pandas(types_mapper=pd.ArrowDtype)
        return frame

    def tables(self, outputs: Mapping[str, Any]) -> Iterator[tuple[str, pa.Table]]:
        for name, frame in outputs.items():
            try:
                yield name, table_of(frame)
            except (pa.ArrowException, ValueError) as error:
                raise ValueError(f'output "{name}": {error}') from error
