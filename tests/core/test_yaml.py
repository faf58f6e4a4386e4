import io

import pytest
import yaml
from etlrelay.readers import YamlDocumentError, YamlReader

from tests.support.doubles import Pipe

BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n}: &a{n} [*a{n - 1}, *a{n - 1}]\n" for n in range(1, 40))
MERGE_BOMB = "a0: &a0 {x: 1}\n" + "".join(
    f"a{n}: &a{n} {{<<: [*a{n - 1}, *a{n - 1}]}}\n" for n in range(1, 40)
)
ALIAS_LADDER = "a0: &a0 [x]\n" + "".join(f"a{n}: &a{n} [*a{n - 1}]\n" for n in range(1, 200))


def read(text):
    stream = io.BytesIO(text.encode() if isinstance(text, str) else text)
    try:
        return YamlReader().read(stream)
    finally:
        assert not stream.closed


def test_nested_keys_may_be_of_any_type():
    assert read("a: {1: x, true2: [1.5, null]}") == {"a": {1: "x", "true2": [1.5, None]}}


def test_a_merged_key_may_be_overridden():
    text = "a: &a {x: 1, y: 2}\nb: &b {<<: *a, y: 3}\nc: {<<: *b}"
    assert read(text)["c"] == {"x": 1, "y": 3}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_encodings_and_windows_line_ends(encoding):
    assert YamlReader().read(Pipe("a: é\r\nb: 1\r\n".encode(encoding), 3)) == {"a": "é", "b": 1}


@pytest.mark.parametrize("text", ["", "# nothing", "- a", "word", "1: a", "on: a"])
def test_the_root_must_be_a_mapping_with_text_keys(text):
    with pytest.raises(YamlDocumentError):
        read(text)


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("a: [1", "expected"),
        ("a: 1\na: 2", "duplicate key 'a', first given on line 1"),
        ("a: {b: 1, b: 2}", "duplicate key"),
        ("a: {<<: {x: 1}, <<: {y: 2}}", "duplicate key"),
        pytest.param(f"a: [&a {'x' * 200_000}{',*a' * 5000}]", "limit of 100,000", id="long alias"),
        ("? [a]\n: 1", "unhashable"),
        ("a: 1\n---\na: 2", "single document"),
        ("a: !!python/object/apply:os.getcwd []", "constructor"),
        ("a: 2026-02-30", "not a valid timestamp"),
        ("a: !!bool perhaps", "not a valid bool"),
        ("a: *nowhere", "undefined alias"),
        ("a: \x00", "control characters"),
        (b"a: caf\xe9", "not UTF-8"),
        ("a: &a [*a]", "its own anchor"),
        pytest.param("a: " + "1:" * 200_000 + "1", "limit of 1,000", id="long number"),
        pytest.param("a: " + "x" * 2**20, "limit of 1,048,576 bytes", id="huge"),
        pytest.param("a: " + "[" * 500_000, "limit of 64 levels", id="deep"),
        pytest.param(ALIAS_LADDER, "limit of 64 levels", id="deep by aliases"),
        pytest.param(BOMB, "limit of 100,000", id="alias bomb"),
        pytest.param(MERGE_BOMB, "limit of 100,000", id="merge bomb"),
    ],
)
def test_bad_yaml_is_a_yaml_error(text, complaint):
    with pytest.raises(yaml.YAMLError, match=complaint):
        read(text)
