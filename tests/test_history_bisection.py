from math import ceil, log2

from baseprobe.harness.bisection import PATIENCE, changes, next_release
from hypothesis import given, settings
from hypothesis import strategies as st

quick = settings(derandomize=True, max_examples=200, deadline=None, database=None)


def bisect(**timelines):
    """A timeline is a cell's behaviour in each release, with None where it is broken."""
    measured = {}
    last = len(next(iter(timelines.values()))) - 1

    def differing(a, b):
        return {cell for cell, line in timelines.items() if None not in (line[a], line[b]) and line[a] != line[b]}

    while (position := next_release(0, last, measured, differing)) is not None:
        assert position not in measured
        assert 0 <= position <= last
        measured[position] = {cell for cell, line in timelines.items() if line[position] is not None}
    return set(changes(measured, differing)), measured


def true_changes(cell, line):
    known = [position for position, value in enumerate(line) if value is not None]
    return {(a, b, cell) for a, b in zip(known, known[1:], strict=False) if line[a] != line[b]}  # noqa: RUF007


@st.composite
def timeline(draw, length, holes=0):
    cuts = draw(st.sets(st.integers(1, length), max_size=4))
    broken = draw(st.sets(st.integers(1, length), max_size=holes)) - {length - 1}
    return [None if position in broken else sum(cut <= position for cut in cuts) for position in range(length)]


@quick
@given(st.integers(1, 300).flatmap(timeline))
def test_each_change_costs_about_log2_of_the_releases(line):
    found, measured = bisect(a=line)
    assert found == true_changes("a", line)
    assert len(measured) <= 2 + len(found) * ceil(log2(len(line)))


@quick
@given(st.integers(1, 40).flatmap(lambda n: st.tuples(timeline(n, PATIENCE - 1), timeline(n, PATIENCE - 1))))
def test_a_cell_that_is_broken_in_some_releases_hides_no_change(lines):
    found, _ = bisect(a=lines[0], b=lines[1])
    assert found == true_changes("a", lines[0]) | true_changes("b", lines[1])


@quick
@given(st.lists(st.sampled_from([None, 0, 1, 2]), min_size=1, max_size=60))
def test_every_change_that_is_named_was_seen(line):
    found, _ = bisect(a=line)
    assert all(a < b and {line[a], line[b]} - {None} == {line[a], line[b]} and line[a] != line[b] for a, b, _ in found)


def test_a_failure_in_the_middle_costs_no_search_of_the_wrong_half():
    found, measured = bisect(a=[0] * 512 + [None] + [0] * 400 + [1] * 112)
    assert found == {(912, 913, "a")}
    assert len(measured) <= 2 + 10 + 2


def test_ends_that_fail_are_stepped_over():
    found, measured = bisect(a=[None] * 100 + [0] * 3 + [1] * 200 + [None] * 50)
    assert found == {(102, 103, "a")}
    assert len(measured) < 30


def test_a_long_run_of_failures_is_not_walked_through():
    found, measured = bisect(a=[0] * 10 + [None] * 500 + [1] * 10)
    assert found == {(9, 510, "a")}
    assert len(measured) < 35
    assert len(bisect(a=[None] * 500)[1]) == PATIENCE


def test_a_change_that_was_undone_is_missed():
    assert bisect(a=[0, 1, 0])[0] == set()
