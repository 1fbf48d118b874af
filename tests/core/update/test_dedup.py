import random

import pytest

from tests.support.sim import url_of
from tests.support.web import Reply

WORDS = random.Random(0).choices([f"w{n}" for n in range(3000)], k=3000)


def canonical(url):
    return f'<link rel="canonical" href="{url}">'


def keepers(sim):
    return {url: datum.duplicate_of or url for url, datum in sim.store.crawldb.items() if datum.live}


@pytest.mark.parametrize("seed", range(12))
def test_the_election_depends_only_on_the_present_pages(sim, seed):
    rng = random.Random(seed)
    urls = [f"{rng.choice(['http', 'https'])}://h{n}.test/{'x' * rng.randint(0, 3)}{n}" for n in range(8)]
    sim.open(dedup__mode=rng.choice(["exact", "near"])).inject(*urls)
    pages = {}
    for _ in range(25):
        batch = rng.sample(urls, rng.randint(1, 5))
        for url in batch:
            text, named = pages[url] = (
                rng.choice(["one", "one", "two", None]),
                rng.choice([None, None, url, *urls[:2]]),
            )
            sim.add_page(url, text, head=canonical(named) if named else "")
            if text is None:
                sim.pages[url] = Reply(status=404)
        sim.visit(*batch)
        if rng.random() < 0.2:
            sim.open()
        if rng.random() < 0.5:
            continue
        sim.settle()
        expected = {}
        for url, (text, _) in pages.items():
            group = {other: named for other, (same, named) in pages.items() if text and same == text}

            def standing(member, group=group):
                voted = any(named == member != voter for voter, named in group.items())
                claim = {member: 1, None: 2}.get(group[member], 3)
                return 0 if voted else claim, member.startswith("http:"), len(member), member

            if group:
                expected[url] = min(group, key=standing)
        assert keepers(sim) == expected
        assert set(sim.docs) == set(expected.values())
        assert all(
            (sim.row(url)["status"] == "duplicate") == (url != keeper) for url, keeper in expected.items()
        )


def test_the_keeper_has_the_groups_anchors_and_a_duplicates_links_are_followed(sim):
    sim.open().add_page("home", links=[("a", "first"), ("bb", "second")])
    sim.add_page("a", f'<nav><a href="{url_of("x")}">more</a></nav>same')
    sim.add_page("bb", f'<nav><a href="{url_of("y")}">more</a></nav>same')
    sim.inject("home")
    assert url_of("y") in sim.crawl()
    assert sorted(sim.docs[url_of("a")]["anchor"]) == ["first", "second"]
    assert sim.row("bb")["reason"] == f"duplicate of {url_of('a')}"
    sim.add_page("a", "changed")
    sim.recrawl()
    assert [sim.docs[url_of(name)]["anchor"] for name in ("a", "bb")] == [["first"], ["second"]]


def test_near_duplicates_but_not_templates_and_a_change_of_mode(sim):
    template, article = " ".join(WORDS[:2000]), " ".join(WORDS[2000:2400])
    sim.open().add_page("a", f"{article} rendered at 10:31")
    sim.add_page("aa", f"{article} rendered at 11:02 by node seven")
    for n in range(5):
        sim.add_page(f"t{n}", f"{template} {' '.join(WORDS[2500 + 25 * n : 2525 + 25 * n])}")
    for name in ("empty", "void"):
        sim.add_page(name, "")
    sim.inject(*sim.pages)
    sim.crawl()
    assert len(sim.docs) == 9
    sim.open(dedup__mode="near").settle()
    assert set(sim.pages) - set(sim.docs) == {url_of("aa")}
    sim.open(dedup__mode="off").settle()
    assert len(sim.docs) == 9


ARTICLE = " ".join(WORDS[:200])


@pytest.mark.parametrize("mode", ["exact", "near"])
@pytest.mark.parametrize("visits", [["old", "newer"], ["newer", "old"], ["old newer"], ["newer old"]])
def test_a_moved_article_is_one_hit_for_as_long_as_it_agrees_with_its_canonical(sim, mode, visits):
    old, new = url_of("old"), url_of("newer")
    notice = f'(Redirected from <a href="{old}?redirect=no">old.test</a>)'
    sim.real_index = True
    sim.open(dedup__mode=mode).inject(old, new)
    sim.add_page(old, f"{notice}<p>{ARTICLE}", head=canonical(new))
    for page, hits in [(ARTICLE, {new}), ("rewritten", {old, new}), (ARTICLE, {new}), (None, {old})]:
        sim.add_page(new, page, head=canonical(new))
        if page is None:
            sim.pages[new] = Reply(status=404)
        for names in visits:
            sim.visit(*names.split())
        sim.settle()
        assert set(sim.docs) == hits
        assert not sim.problems()


@pytest.mark.parametrize(("shared", "own"), [(0, 1), (5, 2), (0, 200), (2000, 25)])
def test_a_site_that_names_its_home_page_everywhere_loses_nothing(sim, shared, own):
    sim.open()
    for n in range(4):
        text = " ".join(WORDS[:shared] + [f"own{n}x{m}" for m in range(own)])
        sim.add_page(f"p{n}", text, head=canonical(url_of("p0")))
    sim.inject(*sim.pages)
    sim.crawl()
    assert len(sim.docs) == 4


def test_tracking_and_session_ids_stay_out_of_results_but_sessions_of_a_conference_stay_in(sim):
    home = url_of("a")
    talks = [f"{home}talk?session_id={id}" for id in ("100123", "100124", "7f3a9c0e51b2d4a6")]
    marked = [
        "news?utm_source=x&page=2",
        "shop;jsessionid=A1B2",
        "forum?sid=8f3a61c2e9",
        "forum?sid=77aa01bc3d",
    ]
    sim.open().add_page(home, links=talks + [home + path for path in marked])
    for url in [*talks, f"{home}news?page=2", f"{home}shop"]:
        sim.add_page(url)
    for path in ["forum", *marked[2:]]:
        sim.add_page(home + path, f"{ARTICLE} served for {path}")
    sim.inject(home)
    sim.crawl()
    assert set(sim.docs) == {home, *talks, f"{home}news?page=2", f"{home}shop", f"{home}forum"}


def test_products_that_share_their_text_and_name_one_canonical_all_stay(sim):
    sim.open()
    for name in ("lamp", "chair", "table"):
        sim.pages[url_of(name)] = Reply(
            f"<title>Shop</title>{canonical(url_of('lamp'))}<h1>{name}</h1><p>{ARTICLE}"
        )
    sim.inject(*sim.pages)
    sim.crawl()
    assert sim.docs.keys() == sim.pages.keys()
