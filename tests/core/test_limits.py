"""The limits on a YAML file and on a plugin's name, just below and just above."""

from pathlib import Path

import pytest

from tests.core.test_yaml import BOMB, read
from tests.support.commands import run_capped, write_pipeline


def of_size(size):
    return "a: 1 #".ljust(size, "x").encode()


def of_size_in_utf16(size):
    return "a: 1 #".ljust((size - 1) // 2, "x").encode("utf-16")


def of_depth(levels):
    return b"a: " + b"[" * (levels - 1) + b"]" * (levels - 1)


def of_depth_by_an_alias(levels):
    return b"b: &b [[]]\na: " + b"[" * (levels - 3) + b"*b" + b"]" * (levels - 3)


def of_values(count):
    """The root, the key and the outer list are 3, and each inner list is 100."""
    lists, rest = divmod(count - 3, 100)
    return b"a: [&b [" + b"x," * 99 + b"]," + b"*b," * (lists - 1) + b"x," * rest + b"]"


def of_values_in_text(count):
    """The root, the key and the list are 3, and a text of 9,999 characters is 100."""
    texts, rest = divmod(count - 3, 100)
    return b"a: [&b " + b"x" * 9999 + b"," + b"*b," * (texts - 1) + b"x" * (100 * rest - 1) + b"]"


def of_digits(count):
    return b"a: " + b"1" * count


LIMITS = [
    (of_size, 2**20, "limit of 1,048,576 bytes; is it a data file"),
    (of_size_in_utf16, 2**20, "limit of 1,048,576 bytes; is it a data file"),
    (of_depth, 64, "limit of 64 levels; flatten it"),
    (of_depth_by_an_alias, 64, "limit of 64 levels; flatten it"),
    (of_values, 100_000, "limit of 100,000, counting aliases in full; split the file"),
    (of_values_in_text, 100_000, "limit of 100,000, counting aliases in full; split the file"),
    (of_digits, 1000, "limit of 1,000 characters; if it is text, quote it"),
]


@pytest.mark.parametrize(("document", "limit"), [one[:2] for one in LIMITS])
def test_a_file_at_a_limit_is_read(document, limit):
    assert "a" in read(document(limit))


@pytest.mark.slow
@pytest.mark.parametrize(("document", "limit", "words"), LIMITS)
def test_a_file_past_a_limit_is_refused(folder, document, limit, words):
    Path("p.yaml").write_bytes(document(limit + 1))
    result = run_capped("validate", "p.yaml")
    assert (result.status, words in result.err) == (3, True), result.err


@pytest.mark.slow
def test_what_would_not_fit_in_memory_is_refused(folder):
    Path("bomb.yaml").write_text(BOMB)
    with Path("sparse.yaml").open("wb") as file:
        file.truncate(8 * 2**30)
    for name, words in [("bomb.yaml", "limit of 100,000"), ("sparse.yaml", "limit of 1,048,576")]:
        result = run_capped("validate", name)
        assert (result.status, words in result.err) == (3, True), result.err


@pytest.mark.parametrize(("count", "rest"), [(200, []), (201, ["and 1 more mistake"])])
def test_the_most_mistakes_reported(cli, count, rest):
    with Path(write_pipeline()).open("a") as file:
        file.writelines(f"k{n}: 1\n" for n in range(count))
    lines = cli("validate", "p.yaml").err.splitlines()
    assert "k199" in lines[199]
    assert [line.partition("error: ")[2].removesuffix("s") for line in lines[200:]] == rest


def test_the_longest_name_of_a_new_plugin(cli):
    assert cli("plugins", "new", "x" * 40, "--kind", "sink").status == 0
    result = cli("plugins", "new", "x" * 41, "--kind", "sink")
    assert (result.status, "up to 40" in result.err) == (2, True)
