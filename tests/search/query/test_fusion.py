import pytest

from crawlerd.search.query.base import Match
from crawlerd.search.query.fusion import DEPTH, fuse


def ranking(**scores):
    return [Match(url, score, is_named=url.startswith("named")) for url, score in scores.items()]


@pytest.mark.parametrize(
    ("by_words", "by_meaning", "order"),
    [
        pytest.param({"a": 9, "b": 6}, {"c": 0.5, "b": 0.4}, "b a c", id="found-by-both-goes-first"),
        pytest.param({}, {"a": 0.5, "b": 0.4}, "a b", id="no-word-matches"),
        pytest.param({"a": 9, "b": 6}, {"b": 0.02}, "a b", id="a-weak-match-changes-little"),
        pytest.param({"named": 9, "b": 8}, {"b": 0.9}, "named b", id="a-name-stays-first"),
        pytest.param(
            {"named1": 9, "named2": 8}, {"named2": 0.9}, "named1 named2", id="names-keep-their-order"
        ),
    ],
)
def test_order(by_words, by_meaning, order):
    fused = fuse(ranking(**by_words), [ranking(**by_meaning)])
    assert [match.url for match in fused] == order.split()
    assert [match.score for match in fused] == sorted((match.score for match in fused), reverse=True)


def test_a_page_that_both_find_keeps_its_sections_and_its_name():
    (match,) = fuse([Match("a", 9, is_named=True)], [[Match("a", 0.5, sections={"id": 0.7})]])
    assert (match.sections, match.is_named) == ({"id": 0.7}, True)


def test_a_later_page_of_results_repeats_and_skips_nothing():
    by_words = [Match(str(place), 500 - place) for place in range(3 * DEPTH)]
    by_meaning = [Match("150", 0.6), Match("new", 0.5), Match("7", 0.4)]
    short, long = (fuse(by_words[:length], [by_meaning]) for length in (DEPTH, 3 * DEPTH))
    assert long[: len(short)] == short
    assert len({match.url for match in long}) == len(long) == 3 * DEPTH + 1
