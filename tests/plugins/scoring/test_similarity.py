import pytest

from tests.support.sim import url_of


@pytest.mark.parametrize("chain", [["similarity"], ["similarity", "opic"], ["opic", "depth", "similarity"]])
def test_similarity_steers_wherever_it_stands(sim, tmp_path, chain):
    (tmp_path / "gold.txt").write_text("sailing boats and rigging")
    sim.open(scoring__chain=chain, scoring__similarity__gold_file=str(tmp_path / "gold.txt"))
    sim.add_page("on", "a boat sails", ["x", "y", "z"])
    sim.add_page("off", "tax law", ["a"])
    sim.inject("on", "off")
    sim.visit("on", "off")
    assert sim.crawl()[-1] == url_of("a")


def test_density_does_not_mark_a_short_page_down(sim, tmp_path):
    words = [f"w{n}" for n in range(400)]
    (tmp_path / "gold.txt").write_text(" ".join(words))
    sim.open(
        scoring__chain=["similarity"],
        scoring__similarity__gold_file=str(tmp_path / "gold.txt"),
        scoring__similarity__measure="density",
    )
    similarity = sim.reducer.chain.filters["similarity"].similarity
    assert [
        similarity(" ".join(page)) for page in (words[:60], words, [*words[:60], *["other"] * 60], words[:5])
    ] == [1, 1, 0.5, 0.1]
