import gzip
import random

import pytest
import zstandard

from crawlerd.maintenance.rebuild import rebuild_crawldb
from crawlerd.model.records import Part, Slot
from crawlerd.operations.table import GetDiff
from crawlerd.plugins.urls.bans import Ban
from crawlerd.store.segments import part_path
from crawlerd.store.versions import KEPT_STATES, state_numbers
from tests.features.outages import sites
from tests.support.harness import wait_for
from tests.support.sim import url_of
from tests.support.small_web import two_editions
from tests.support.stored import flip, warc_records
from tests.support.web import Reply, html


def stored(sim, name):
    return [
        body
        for kind, fields, body in warc_records(sim.directory)
        if kind == "response" and fields["WARC-Target-URI"] == url_of(name)
    ]


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(6))
def test_compaction_amid_recrawls_keeps_latest_content_and_what_revisits_point_to(sim, seed, monkeypatch):
    monkeypatch.setattr("crawlerd.util.slices.SLICE_S", 0)  # One frame at a time.
    rng, names, texts = random.Random(seed), list("abcde"), {}
    sim.real_index = True
    sim.open(segments__max_bytes=4000).inject(*names)
    for step in range(60):
        sim.time_s += 10
        name = rng.choice(names)
        if name not in texts or rng.random() < 0.4:
            texts[name] = f"{name} version {step}"
        sim.add_page(name, texts[name])
        if sim.datum(name).page and rng.random() < 0.2:
            sim.pages[url_of(name)] = Reply(status=rng.choice([304, 404, 500]))
        sim.visit(name)
        if rng.random() < 0.15:
            sim.stages.compactor.begin(rng.randint(1, 2))
        for _ in range(rng.randint(0, 12)):
            sim.stages.compactor.step()
        if rng.random() < 0.1:
            sim.reducer.commit()
            sim.open()
        if not sim.reducer.meta.replaced_segments:
            records = [
                (kind, fields["WARC-Target-URI"], fields["WARC-Payload-Digest"])
                for kind, fields, _ in warc_records(sim.directory)
            ]
            assert all(
                ("response", url, digest) in records for kind, url, digest in records if kind == "revisit"
            )
    sim.settle()
    assert sim.problems() == []
    assert sim.store.meta().visits_dropped > 0


def test_nothing_goes_by_default_and_compact_keeps_as_many_versions_as_asked(sim):
    sim.open().inject("a")
    for version in range(5):
        sim.add_page("a", f"version {version}")
        sim.recrawl()
    assert len(stored(sim, "a")) == 5
    sim.compact(3)
    assert [b"version %d" % n in body for n, body in zip((2, 3, 4), stored(sim, "a"), strict=True)] == [
        True
    ] * 3
    names = [row["name"] for row in sim.reads.segments()]
    sim.compact(3)
    assert [row["name"] for row in sim.reads.segments()] == names


def test_a_fetch_in_flight_survives_the_compaction_of_its_earlier_copy(sim):
    two_editions(sim).time_s += 100 * 86_400
    sim.tend()
    jobs = sim.take(("a.test", Slot.RECRAWL))
    sim.add_page("d", "changed again")
    sim.visit("d")
    sim.compact()
    sim.commit(jobs)
    sim.settle()
    assert (sim.row("a")["status"], sim.problems()) == ("notmodified", [])


@pytest.mark.slow
def test_retention_bounds_the_disk(sim):
    rng, sizes = random.Random(1), []
    sim.open(segments__keep_versions=1).inject("a", "b")
    for _ in range(40):
        sim.add_page("a", rng.randbytes(60_000).hex())
        sim.recrawl()
        sizes.append(sum(path.stat().st_size for path in sim.directory.glob("segments/*/*/*")))
    assert max(sizes) < 1_400_000 < 40 * sizes[0] / 3


def logged_visits(sim):
    return sum(row["visits"] for row in sim.reads.segments())


@pytest.mark.parametrize("bad_hour", ["has long terms", "moved to one page"])
def test_a_long_outage_adds_nothing_that_compaction_keeps(sim, bad_hour):
    before = sites.crawled(sim, sites.URLS[:3])
    sim.pages = {url: sites.BAD_HOURS[bad_hour](url) for url in sim.pages}
    counts = []
    for _ in range(4):
        sim.recrawl(1 if counts else 8)
        sim.compact(2)
        counts.append(logged_visits(sim))
    assert counts == [6] * 4  # Each page's content, and its latest visit.
    assert (sites.texts(sim), sites.store_problems(sim)) == (before, [])


def test_a_header_that_comes_and_goes_adds_nothing_that_compaction_keeps(sim):
    sim.open().inject("a")
    for turn in range(12):
        sim.time_s += 60
        sim.pages[url_of("a")] = Reply(
            html("text"), headers={"X-Robots-Tag": "nosnippet"} if turn % 2 else {}
        )
        sim.visit("a")
    sim.compact(2)
    assert logged_visits(sim) <= 3
    assert sites.store_problems(sim) == []


def edit(sim, name, times=1):
    for _ in range(times):
        sim.time_s += 60
        sim.add_page(name, f"{name} at {sim.time_s:.0f}")
        sim.visit(name)


def test_a_page_that_changes_all_through_each_pass_is_compacted_too(sim):
    sim.open(segments__max_bytes=1).inject("a")
    edit(sim, "a", 5)
    sim.stages.compactor.begin(1)
    sim.time_s += 60
    sim.visit("a")  # The pass does not see this revisit record, so the body that it refers to must stay.
    edit(sim, "a", KEPT_STATES)
    sim.settle()
    assert len(stored(sim, "a")) == 1 + KEPT_STATES
    assert len(state_numbers(sim.datum("a"))) == KEPT_STATES
    assert sites.store_problems(sim) == []


def test_the_background_pass_bounds_the_number_of_segments(sim):
    sim.open(segments__keep_versions=2)
    for day in range(25):
        sim.time_s += 86_400
        sim.inject(f"day{day}")
        edit(sim, f"day{day}")
        sim.tend()
    assert len(list(sim.directory.glob("segments/*"))) < 10


def in_three_segments(sim):
    sim.open().inject("a", "b")
    for _ in range(3):
        sim.time_s += 86_400
        edit(sim, "a")
        edit(sim, "b")
    sim.settle()
    return sim.state()


@pytest.mark.parametrize("steps", [2, 4, 5, 6])
def test_a_rebuild_at_any_step_of_a_merge_has_each_visit_once(sim, steps):
    before = in_three_segments(sim)
    sim.stages.compactor.begin(2)
    for _ in range(steps):
        sim.stages.compactor.step()
        sim.stages.commit()
    sim.close()
    assert rebuild_crawldb(sim.context, lambda text: None)["visits"] in (4, 6)
    sim.open().compact(2)
    assert (len(sim.reads.segments()), sim.state(), sites.store_problems(sim)) == (1, before, [])
    assert GetDiff(url_of("a")).run(sim.reads).lines_added == 1


def test_a_request_during_a_pass_merges_no_segments_across_another(sim):
    sim.open(segments__max_bytes=20_000).inject("a", "b", "large")
    edit(sim, "b")
    edit(sim, "a")
    sim.time_s += 86_400
    edit(sim, "a")
    edit(sim, "large", 3)
    sim.add_page("large", random.Random(0).randbytes(20_000).hex())
    sim.visit("large")  # The middle segment is too large to be merged, and has versions to drop.
    sim.time_s += 86_400
    edit(sim, "b")
    sim.settle()
    before = sim.state()["texts"]
    compactor = sim.stages.compactor
    large = sim.datum("large").page.content.segment
    compactor.begin(3)
    while sim.reducer.meta.compaction.source != large:
        compactor.step()
        sim.stages.commit()
    sim.compact(2)
    sim.close()
    rebuild_crawldb(sim.context, lambda text: None)
    assert sim.open().state()["texts"] == before


def test_a_merge_mends_the_damage_that_it_finds(sim):
    in_three_segments(sim)
    edit(sim, "a")
    ref = sim.datum("b").visit.crawl_fetch
    sim.time_s += 86_400
    edit(sim, "a")
    before = sim.state()["texts"]
    flip(part_path(sim.directory / "segments", ref.segment, Part.CRAWL_FETCH), ref.offset + ref.length // 2)
    sim.compact()
    assert (len(sim.reads.segments()), sim.state()["texts"], sites.store_problems(sim)) == (1, before, [])
    assert [path.name for path in sim.directory.glob("set-aside/*")] == [f"damaged-{ref.segment}"]


def test_purging_a_keeper_elects_another_and_a_crash_does_not_stop_it(sim):
    two_editions(sim).add_page("twin", "the same words")
    sim.recrawl()
    sim.ban(Ban("host", "twin.test", erases=True))
    sim.open().recrawl()
    assert (sim.datum("twin"), stored(sim, "twin"), sim.problems()) == (None, [], [])
    assert sim.row("twin2")["status"] in ("fetched", "notmodified")


def everything_in(directory):
    data = b""
    for path in (
        path
        for path in directory.rglob("*")
        if path.is_file() and not path.name.startswith(("MANIFEST", "LOG"))
    ):
        raw = path.read_bytes()
        unzstd = zstandard.ZstdDecompressor().stream_reader
        data += (
            gzip.decompress(raw)
            if path.suffix == ".gz"
            else unzstd(raw, read_across_frames=True).read()
            if path.suffix == ".zst"
            else raw
        )
    return data.lower()


@pytest.mark.parametrize("daemon", [False, True])
@pytest.mark.slow
def test_purge_asks_erases_every_trace_and_keeps_the_page_away(crawler, site, daemon):
    secret = site.add_page("/secret", "xyzzyq", [("/", "plughw")], "xyzzyq")
    crawler.cli("crawl", site.add_page("/", "home", ["/secret"]))
    assert b"xyzzyq" in everything_in(crawler.directory)
    if daemon:
        crawler.start_daemon()
    assert "covers 1 known URL" in crawler.cli("purge", secret, input="\n", status=1).stderr
    assert crawler.found("xyzzyq") == [secret]
    crawler.cli("purge", "--pattern", "secr.t", input="y\n")
    assert (crawler.found("xyzzyq OR plughw"), crawler.record(secret)) == ([], None)
    assert "purged by pattern" in crawler.cli("inject", secret, status=1).stderr
    crawler.cli("verify")
    crawler.cli("stop")
    assert [word in everything_in(crawler.directory) for word in (b"xyzzyq", b"plughw")] == [False, False]
    crawler.cli("rebuild", "crawldb")
    crawler.cli("freegen", site.url())
    crawler.cli("crawl")
    assert site.paths().count("/secret") == 1
    crawler.cli("purge", "--pattern", "secr.t", "--undo")
    crawler.start_daemon()
    wait_for(lambda: crawler.found("xyzzyq") == [secret])
