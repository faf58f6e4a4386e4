"""The limits on a version 2 file, its contracts and its folders, just below and just above."""

import os
from pathlib import Path

import pytest

from tests.flow.test_schedule import pipeline, project
from tests.support.commands import run_capped
from tests.support.flows import errors, parquet, through, write_parquet


def with_contracts(contracts):
    return through(top="contracts:\n" + "".join(f"  {one}\n" for one in contracts))


def of_records(levels):
    outer = (f"C{n}: {{a: C{n + 1}}}" for n in range(levels))
    return with_contracts([*outer, f"C{levels}: {{a: int}}"])


def of_lists(levels):
    return with_contracts([f"C: {{a: {'list<' * levels}int{'>' * levels}}}"])


def of_nested_fields(count):
    """A `Part` counts as itself and its 99 fields."""
    parts, rest = divmod(count, 100)
    part = ", ".join(f"f{n}: int" for n in range(99))
    fields = [*(f"p{n}: Part" for n in range(parts)), *(f"f{n}: int" for n in range(rest))]
    return with_contracts([f"Part: {{{part}}}", f"Wide: {{{', '.join(fields)}}}", "C: {a: Wide}"])


def of_digits(count):
    return with_contracts([f'C: {{a: "decimal({count},0)"}}'])


def of_steps(count):
    """In two flows, since the limit is the file's."""
    return through(*["limit: 1"] * (count - 4), side="source")


LIMITS = [
    (of_records, 32, "32 levels"),
    (of_lists, 32, "32 levels of lists"),
    (of_nested_fields, 10_000, "10,000 nested fields"),
    (of_digits, 38, "1 to 38"),
    (of_steps, 250, "limit of 250 steps; split the file"),
]


@pytest.mark.parametrize(("text", "limit"), [one[:2] for one in LIMITS])
def test_a_file_at_a_limit_passes_the_check(flow, text, limit):
    result = flow(text(limit), "check")
    assert result.status == 0, result.err


@pytest.mark.slow
@pytest.mark.parametrize(("text", "limit", "words"), LIMITS)
def test_a_file_past_a_limit_is_refused(folder, text, limit, words):
    Path("p.yaml").write_text("version: 2\n" + text(limit + 1))
    result = run_capped("check", "p.yaml")
    assert (result.status, words in result.err) == (3, True), result.err


@pytest.mark.slow
def test_contracts_that_multiply_to_billions_of_fields_are_refused(folder):
    outer = (f"C{n}: {{a: C{n + 1}, b: C{n + 1}}}" for n in range(32))
    Path("p.yaml").write_text("version: 2\n" + with_contracts([*outer, "C32: {a: int}"]))
    result = run_capped("check", "p.yaml")
    assert (result.status, "10,000 nested fields" in result.err) == (3, True)


@pytest.mark.parametrize("count", [199, 200, 201])
def test_the_most_errors_reported(flow, count):
    result = flow(with_contracts(f"C{n}: {{a: nothing}}" for n in range(count)), "check")
    assert sum("unknown-name" in line for line in errors(result)) == min(count, 200)
    assert ("there may be more" in result.err) == (count >= 200)


def test_a_long_chain_of_contracts_is_refused_when_listed_innermost_first(flow):
    outer = (f"C{n + 1}: {{a: C{n}}}" for n in range(1500))
    result = flow(with_contracts(["C0: {a: int}", *outer]), "check")
    assert (result.status, "more than 32 levels" in result.err) == (3, True)


def test_the_most_retries_of_a_job(cli):
    pipeline("p", "inbox")
    for retries, refused in [(20, False), (21, True)]:
        # The wrong trigger keeps the scheduler from starting.
        project(f"  j: {{run: p.yaml, trigger: inbx, params: {{v: x}}, retries: {retries}}}")
        [error] = errors(cli("schedule"))
        assert ("retries" in error and "20" in error, "inbx" in error) == (refused, not refused)


def test_the_longest_name_of_a_partition(flow):
    text = """
        datasets:
          in: {type: file, path: in.parquet}
          out: {type: file, path: out/, format: parquet, partition_by: [k], mode: replace}
        flows: {a: [read: in, write: out]}
        """
    longest = "x" * (os.pathconf(".", "PC_NAME_MAX") - len("k="))
    write_parquet("in.parquet", k=[longest], v=[1])
    assert flow(text).status == 0
    write_parquet("in.parquet", k=[longest + "x"], v=[2])
    result = flow(text)
    assert (result.status, "File name too long" in result.err) == (4, True)
    assert parquet("out") == [{"v": 1, "k": longest}]
