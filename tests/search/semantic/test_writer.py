import os
import shutil
import signal
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from crawlerd.daemon.shards.reshard import reshard
from crawlerd.plugins.loading import Context
from crawlerd.store.directory import mark_for_rebuild
from crawlerd.store.lasting_settings import SettingsSource
from crawlerd.util.child import ChildProcess
from tests.support.harness import eventually, wait_for
from tests.support.semantic import PAGES, add_pages, embedded_urls, found_by_meaning, need_model
from tests.support.web import Reply

MODEL = need_model()

from crawlerd.search.semantic.vectors import FILE_NAME, PageUpdate, VectorStore  # noqa: E402
from crawlerd.search.semantic.worker import Worker  # noqa: E402


def semantic(status):
    return status["index"]["semantic"]


def files_with(directory, *traces):
    files = [file for file in directory.rglob("*") if file.is_file()]
    return [file for file in files if any(trace in file.read_bytes() for trace in traces)]


def vectors_of(crawler, url):
    with closing(VectorStore(crawler.directory / "vectors")) as store:
        return [
            each.vector
            for own, _, passages in store.embedded_pages()
            if own == url
            for each in passages.values()
        ]


@pytest.fixture
def frozen_workers(monkeypatch):
    """Each embedding process is stopped as it starts. Gives their ids."""
    pids = []
    start = ChildProcess.popen

    def start_and_stop(command, **options):
        process = start(command, **options)
        if Worker.__module__ in command:
            process.send_signal(signal.SIGSTOP)
            pids.append(process.pid)
        return process

    monkeypatch.setattr(ChildProcess, "popen", start_and_stop)
    return pids


async def test_only_new_text_is_embedded_and_a_lost_page_leaves(crawler, site):
    car, bread, stars, _ = urls = add_pages(crawler, site)
    crawler.settings["search.semantic"] = False
    await crawler.crawl(*urls)
    crawler.settings["search.semantic"] = True
    first = semantic(await crawler.crawl())
    assert (first["done"], first["backlog"], first["caught_up"]) == (4, 0, True)

    title, text = PAGES["/car"]
    site.add_page("/car", text, title=title, head='<meta name="description" content="Not embedded">')
    site.add_page("/bread", "Now it is about cakes.", links=[stars])
    site.add("/flu", Reply(status=410))
    for _ in range(2):
        second = semantic(await crawler.recrawl())
        first["done"] += second["done"]
    assert first["done"] == 5
    assert embedded_urls(crawler.directory) == sorted([car, bread, stars])
    assert crawler.json("verify")[0]["checked"]["vector_pages"] == 3


async def test_a_stalled_model_holds_up_neither_the_crawl_nor_a_purge_nor_the_stop(
    crawler, site, frozen_workers, monkeypatch
):
    urls = add_pages(crawler, site)
    async with crawler.running(*urls) as daemon:
        await eventually(lambda: semantic(daemon.quick_status())["backlog"] == 4)
        assert not semantic(daemon.quick_status())["caught_up"]
        assert b'index_backlog{writer="semantic"} 4.0' in await daemon.metrics()
    assert not any(Path(f"/proc/{pid}").exists() for pid in frozen_workers)
    assert semantic(crawler.json("status")[0]) == {"backlog": 4}
    assert crawler.found("mechanic") == [urls[0]]
    monkeypatch.undo()

    crawler.cli("purge", urls[3], "--yes")
    assert files_with(crawler.directory / "vectors", urls[3].encode()) == []
    await crawler.crawl()
    assert embedded_urls(crawler.directory) == sorted(urls[:3])


async def test_a_killed_worker_is_replaced_and_runs_at_a_low_priority(crawler, site, frozen_workers):
    urls = add_pages(crawler, site)
    async with crawler.running(*urls) as daemon:
        await eventually(lambda: frozen_workers)
        os.kill(frozen_workers[0], signal.SIGKILL)
        await eventually(lambda: len(frozen_workers) == 2)
        os.kill(frozen_workers[1], signal.SIGCONT)
        await eventually(lambda: semantic(daemon.quick_status())["done"] == 4, 90)
        assert os.getpriority(os.PRIO_PROCESS, frozen_workers[1]) == min(os.nice(0) + 10, 19)
        assert semantic(daemon.quick_status())["error"] is None


def test_a_crash_loses_no_page_and_leaves_no_worker(crawler, site):
    add_pages(crawler, site)
    urls = [site.add_page(f"/{number}", f"Part {number} of a long story. " * 20) for number in range(30)]
    daemon = crawler.start_daemon(*urls)
    wait_for(lambda: semantic(crawler.json("status", plain=True)[0]).get("done"), 90)
    daemon.kill()
    daemon.communicate(timeout=60)  # The worker holds the daemon's stderr open for as long as it lives.
    (summary,) = crawler.json("crawl")
    assert semantic(summary)["done"] < len(urls)
    assert embedded_urls(crawler.directory) == sorted(urls)


async def test_a_crawl_ends_and_says_why_if_every_worker_dies(crawler, site, monkeypatch):
    urls = add_pages(crawler, site)
    start = Worker.__init__
    monkeypatch.setattr(Worker, "__init__", lambda worker, model: start(worker, model) or worker.kill())
    ended = semantic(await crawler.crawl(*urls))
    assert (ended["backlog"], ended["error"]) == (4, "the embedding process ended with status -9")


@pytest.mark.parametrize("is_on", [True, False], ids=["switched-on", "switched-off"])
async def test_a_purge_leaves_no_trace(crawler, site, is_on):
    secret, *others = urls = add_pages(crawler, site)
    await crawler.crawl(*urls)
    traces = [secret.encode(), *vectors_of(crawler, secret)]
    assert all(files_with(crawler.directory / "vectors", trace) for trace in traces)

    crawler.settings["search.semantic"] = is_on
    crawler.cli("purge", secret, "--yes")
    assert files_with(crawler.directory / "vectors", *traces) == []

    crawler.settings["search.semantic"] = True
    assert semantic(await crawler.crawl())["done"] == (0 if is_on else 3)
    assert embedded_urls(crawler.directory) == sorted(others)


async def test_a_changed_model_embeds_every_page_again(crawler, site, tmp_path):
    await crawler.crawl(*add_pages(crawler, site))
    folder = shutil.copytree(MODEL.folder, tmp_path / "model")
    crawler.settings["search.model"] = str(folder)
    assert semantic(await crawler.crawl())["done"] == 0
    (folder / "config_sentence_transformers.json").write_text('{"prompts": {"passage": "passage: "}}')
    assert semantic(await crawler.crawl())["done"] == 4


@pytest.mark.parametrize("shards", [1, 2])
async def test_vectors_of_an_older_format_are_made_again_and_words_find_pages_meanwhile(
    crawler, site, shards
):
    crawler.shards = shards
    urls = add_pages(crawler, site)
    await crawler.crawl(*urls)
    for file in crawler.directory.rglob(FILE_NAME):
        with closing(sqlite3.connect(file)) as db:
            db.executescript(
                "PRAGMA user_version = 0; ALTER TABLE pages DROP is_list; ALTER TABLE passages DROP section"
            )
    assert found_by_meaning(crawler, "mechanic") == urls[:1]
    assert crawler.json("verify")[0]["ok"]
    assert semantic(await crawler.crawl())["done"] == 4
    assert found_by_meaning(crawler, "outer space") == [urls[2]]


@pytest.mark.parametrize("damage", ["a-vector", "the-header"])
async def test_verify_finds_damage_and_rebuild_mends_it(crawler, site, damage):
    urls = add_pages(crawler, site)
    await crawler.crawl(*urls)
    (vector,) = vectors_of(crawler, urls[0])
    file = crawler.directory / "vectors" / FILE_NAME
    old = vector if damage == "a-vector" else b"SQLite format 3"
    file.write_bytes(file.read_bytes().replace(old, old[::-1]))

    (report,) = crawler.json("verify", status=1)
    assert [(each["store"], each["problem"][:11]) for each in report["problems"]] == [
        ("index", "the vectors")
    ]
    crawler.cli("rebuild", "index")
    assert crawler.json("verify")[0]["ok"]
    assert vectors_of(crawler, urls[0]) == [vector]


async def test_verify_compares_the_vectors_with_the_pages(crawler, site):
    urls = add_pages(crawler, site)
    await crawler.crawl(*urls)
    with closing(VectorStore(crawler.directory / "vectors")) as store:
        store.update(
            [PageUpdate(url, "0", b"{}", False) for url in (urls[1], site.url("/other"))], urls[:1], ""
        )
    (report,) = crawler.json("verify", status=1)
    assert {each["url"]: each["problem"] for each in report["problems"]} == {
        urls[0]: "it has no vectors, and is not waiting for any",
        urls[1]: "its vectors are of another version",
        site.url("/other"): "it has vectors, but is not searchable",
    }


async def test_backup_rebuild_and_reshard_keep_the_vectors(crawler, web, tmp_path):
    urls = [url for _ in range(3) for url in add_pages(crawler, web.site())]
    crawler.settings["dedup.mode"] = "off"
    await crawler.crawl(*urls)

    crawler.cli("backup", tmp_path / "copy")
    crawler.directory = tmp_path / "copy"
    assert embedded_urls(crawler.directory) == sorted(urls)
    mark_for_rebuild(crawler.directory / "vectors")
    rebuilt = semantic(await crawler.crawl())
    assert (rebuilt["sent"], rebuilt["done"]) == (12, 0)

    for count in (2, 1):
        reshard(
            Context(SettingsSource(crawler.directory, None, crawler.overrides()).load(), crawler.directory),
            count,
            print,
        )
        crawler.shards = count
        assert semantic(await crawler.crawl())["done"] == 0
        assert embedded_urls(crawler.directory) == sorted(urls)
        assert crawler.json("verify")[0]["ok"]
