"""The step `flatten`."""

import pytest

from tests.support.flows import parquet, through, write_parquet

ROWS = {"id": [1, 2], "a": [{"x": 1, "y": {"z": [1]}}, None], "b": [{"x": "p"}, {"x": None}]}


@pytest.mark.parametrize(
    ("which", "last"),
    [("true", {"b__x": "p"}), ("[a]", {"b": {"x": "p"}}), ("a", {"b": {"x": "p"}})],
)
def test_fields_become_columns_in_their_place(ok, which, last):
    write_parquet("in.parquet", **ROWS)
    ok(through(f"flatten: {which}"))
    first, second = parquet("out.parquet")
    assert list(first.items()) == [("id", 1), ("a__x", 1), ("a__y__z", [1]), *last.items()]
    assert (second["a__x"], second["a__y__z"]) == (None, None)


@pytest.mark.parametrize(
    ("which", "message"),
    [
        ("[id]", "not a record"),
        ("[c]", "no column"),
        ("true", 'two columns "b__x"'),
        ("false", "must be"),
    ],
)
def test_mistakes(flow, which, message):
    write_parquet("in.parquet", **ROWS, b__x=[1, 2])
    result = flow(through(f"flatten: {which}"))
    assert (result.status, message in result.err) == (3, True), result.err


def test_the_fields_of_a_sensitive_record_stay_hidden(ok):
    write_parquet("in.parquet", who=[{"name": "private"}])
    top = "contracts: {Who: {name: {type: text, sensitive: true}}, In: {who: Who}}"
    text = through("flatten: true", top=top).replace("in.parquet", "in.parquet, contract: In")
    shown = ok(text, "preview").out
    assert ("who__name" in shown, "private" in shown) == (True, False)
