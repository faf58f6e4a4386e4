"""Whether Arrow can afford to infer a block: each key costs a column as long as the block."""

import re
from collections import Counter

from etlrelay_json.records import Block

_KEY = re.compile(rb'"([^"]*)"\s*:')
_WINDOWS, _WINDOW_BYTES = 24, 1024
_MANY_KEYS, _MANY_RARE_KEYS = 500, 16
_CELLS_PER_BYTE = 4


def has_few_keys(block: Block) -> bool:
    """Estimate the keys from samples across the block, and count them all only if in doubt."""
    data = block.data
    starts = range(0, len(data), max(len(data) // _WINDOWS, _WINDOW_BYTES))
    seen = Counter(key for at in starts for key in _KEY.findall(data, at, at + _WINDOW_BYTES))
    affordable = _CELLS_PER_BYTE * len(data) // max(len(block.lines), 1)
    # Each key seen only once in the samples suggests more between them.
    rare = list(seen.values()).count(1)
    likely = len(seen) + rare * starts.step // _WINDOW_BYTES
    most = max(affordable, _MANY_KEYS)
    if len(seen) < _MANY_KEYS and (rare < _MANY_RARE_KEYS or likely < most):
        return True
    return len(set(_KEY.findall(data))) < most
