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
        """With Arrow's types, since NumPy's would make floats of whole numbers beside a null."""
        frame: pd.DataFrame = rows.to_pandas(types_mapper=pd.ArrowDtype)
        return frame

    def tables(self, outputs: Mapping[str, Any]) -> Iterator[tuple[str, pa.Table]]:
        """An index with a name, as `groupby` makes, gives columns. Any other is dropped."""
        for name, frame in outputs.items():
            named = [one for one in frame.index.names if one is not None and one not in frame]
            flat = frame.reset_index(named) if named else frame
            try:
                yield name, pa.Table.from_pandas(flat, preserve_index=False)
            except (pa.ArrowException, ValueError) as error:
                raise ValueError(f'output "{name}": {error}') from error
