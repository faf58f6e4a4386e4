"""Columns that are `json` only because a file held values of several kinds in them.

Nobody asked for JSON there, so as text such a value is `Alien` or `1917`. A column that was
declared `json` keeps its quotes, or the string "10" would come back as a number.
"""

import json

import pyarrow as pa
import pyarrow.compute as pc

from etlrelay.types import is_mixed


def as_text_if_mixed(field: pa.Field, values: pa.Array) -> pa.Array:
    """Unquote the strings of a mixed column, for a text destination. Leave others unchanged."""
    return _unquoted(values.storage) if is_mixed(field) and values.type == pa.json_() else values


def _unquoted(texts: pa.Array) -> pa.Array:
    """JSON texts with each string as its content. Numbers, lists and the rest stay as written."""
    is_string = pc.match_substring_regex(texts, r'^\s*"')
    if not is_string.true_count:
        return texts
    is_string = is_string.fill_null(False)
    strings = pc.ascii_trim_whitespace(texts.filter(is_string))
    contents = pc.utf8_slice_codeunits(strings, 1, -1)
    if (escaped := pc.match_substring(strings, "\\")).true_count:
        decoded = pa.array(map(_content, strings.filter(escaped).to_pylist()), texts.type)
        contents = pc.replace_with_mask(contents, escaped, decoded)
    return pc.replace_with_mask(texts, is_string, contents)


def _content(string: str) -> bytes:
    try:
        return str(json.loads(string)).encode()
    except ValueError:  # Such as half of a surrogate pair, which only its escape can spell.
        return string.encode()
