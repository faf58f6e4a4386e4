"""Numbers as people write them: with a decimal comma, or with marks between the thousands."""

from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

_GAPS = " \u00a0\u202f'\u2019"
_SIGN = r"^[-+]?"
_GROUPED_WITH_DOT = rf"{_SIGN}[1-9](\d{{0,2}}([,{_GAPS}]\d{{3}})+|\d?(,\d\d)+,\d{{3}})(\.\d*)?$"
_WITH_COMMA = rf"{_SIGN}([1-9]\d{{0,2}}([.{_GAPS}]\d{{3}})+|\d+)(,\d+)?([eE][-+]?\d+)?$"
_EITHER = rf"{_SIGN}[1-9]\d{{0,2}}[.,]\d{{3}}$"
_ONLY_COMMA = rf"{_SIGN}[\d.{_GAPS}]*\d,\d+$"
_ONLY_DOT = rf"{_SIGN}[\d,{_GAPS}]*\.\d+$"
_ADDRESS = r"^\d+(\.\d+){3,}$"

_UNREADABLE = pa.scalar("?", pa.string())


def marks_shown(values: Any) -> set[str]:
    """The decimal marks that the values prove, plus "?" if any is ambiguous, like 1.234."""
    text = _tidy(values)
    either = pc.match_substring_regex(text, _EITHER)
    clear = text.filter(pc.invert(either))
    comma = pc.and_(*(pc.match_substring_regex(clear, form) for form in (_ONLY_COMMA, _WITH_COMMA)))
    shown = {"?": either, ",": comma, ".": pc.match_substring_regex(clear, _ONLY_DOT)}
    return {mark for mark, mask in shown.items() if pc.any(mask).as_py()}


def ambiguous(values: Any) -> Any:
    """A mask of the values that read differently with a decimal point and a decimal comma."""
    return pc.match_substring_regex(_tidy(values), _EITHER)


def plain_numbers(values: Any, mark: str | None) -> Any:
    """Rewrite numbers in the form that Arrow parses. One that contradicts `mark` becomes "?".

    If the decimal `mark` is None, each value has to be unambiguous by itself.
    """
    text = _tidy(values)
    grouped = pc.match_substring_regex(text, _GROUPED_WITH_DOT)
    with_dot = pc.if_else(grouped, pc.replace_substring_regex(text, f"[,{_GAPS}]", ""), text)
    if mark == ".":
        return with_dot
    fits = pc.and_not(*(pc.match_substring_regex(text, form) for form in (_WITH_COMMA, _ADDRESS)))
    with_comma = pc.replace_substring(pc.replace_substring_regex(text, f"[.{_GAPS}]", ""), ",", ".")
    if mark == ",":
        otherwise = pc.if_else(pc.match_substring(text, "."), _UNREADABLE, text)
        return pc.if_else(fits, with_comma, otherwise)
    return pc.if_else(ambiguous(text), _UNREADABLE, pc.if_else(fits, with_comma, with_dot))


def _tidy(values: Any) -> Any:
    return pc.replace_substring(pc.utf8_trim_whitespace(values), "\u2212", "-")
