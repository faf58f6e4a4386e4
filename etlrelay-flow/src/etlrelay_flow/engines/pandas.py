"""The engine `pandas`."""

from collections.abc import Iterator, Mapping
from typing import Any

import pandas as pd
import pyarrow as pa

from etlrelay.plugins import FrameEngine


class PandasEngine(FrameEngine):
    """Inputs and outputs are DataFrames."""

    returns = (pd.DataFrame,)

    def frame(self, name: str, rows: pa.Table) -> pd.DataFrame:
        """Use Arrow's types, since NumPy's turn a column of integers with a null into floats."""
        frame: pd.DataFrame = rows.to_pandas(types_mapper=pd.ArrowDtype)
        return frame

    def tables(self, outputs: Mapping[str, Any]) -> Iterator[tuple[str, pa.Table]]:
        """A named index, such as `groupby` makes, becomes columns. Any other is dropped."""
        for name, frame in outputs.items():
            named = [key for key in frame.index.names if key is not None and key not in frame]
            flat = frame.reset_index(named) if named else frame
            try:
                yield name, pa.Table.from_pandas(flat, preserve_index=False)
            except (pa.ArrowException, ValueError) as error:
                raise ValueError(f'output "{name}": {error}') from error
