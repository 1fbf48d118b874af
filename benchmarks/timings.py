"""What each command, search, file format and embedding costs, beside the bare libraries.

                        small                            large
  commands, search      a crawl of Git's manual          one of Python's, PostgreSQL's and Git's
  inject                100 URLs                         50,000
  formats, embedding    Python's page on `bisect`        its page on `argparse`

Times are in ms for one call, and the ratio is of CPU time, a daemon's included. The bare libraries do less than
crawlerd (see contestants/bare.py), so a ratio shows where to look. `peers` and `render` time whole crawls,
which is what `run`, `demo` and `bench` do. The formats that LibreOffice writes are left out if it is not installed.
"""

import argparse
import json
import mimetypes
import os
import shlex
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from http.client import HTTPConnection
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlencode

import anydoc
import numpy as np
import onnxruntime
import pypdfium2
from anyio.from_thread import start_blocking_portal
from lxml import etree
from markdown_it import MarkdownIt
from mcp import Client, StdioServerParameters
from tokenizers import Tokenizer

import crawlerd
from benchmarks.contestants import bare
from benchmarks.fixtures.documents import archived_page, document
from benchmarks.fixtures.sites import GIT, PYTHON, SITES, Site, serve
from benchmarks.harness import namespace
from benchmarks.harness.commands import crawlerd_command, run_crawl
from benchmarks.harness.daemon import run_daemon
from benchmarks.harness.errors import BenchmarkError
from benchmarks.harness.measure import direct_environment
from benchmarks.harness.report import write_json
from benchmarks.harness.stopwatch import Cost, cost_of
from benchmarks.harness.watching import wait_for
from crawlerd.model.records import Content, Parse
from crawlerd.plugins.loading import Context
from crawlerd.plugins.parsers.base import Parsers
from crawlerd.search.semantic import model_files
from crawlerd.search.semantic.model import Model
from crawlerd.settings.schema import Settings


@dataclass(frozen=True)
class Size:
    sites: tuple[Site, ...]
    injected_urls: int
    page: str  # Of Python's manual.


class Job(NamedTuple):
    name: str
    call: Callable[[], object]
    peer: str
    peer_call: Callable[[], object]
    repeat: bool = True


SIZES = {
    "small": Size((GIT,), 100, "library/bisect.html"),
    "large": Size(SITES, 50_000, "library/argparse.html"),
}
QUERIES = ("merge conflict", "index", "how do I undo the last commit", "enviroment variables", "file permiss")
# A command, and the job of contestants/bare.py that it is compared with. Names in capitals stand for inputs.
COMMANDS_BESIDE_A_DAEMON = {
    "status": "start",
    "search QUERY": "search QUERY",
    "search --sections QUERY": "search QUERY",
    "explain URL": "start",
    "report": "export crawl_fetch",
    "export --markdown": "export parse_text",
    "export --since CURSOR --diff": "start",
    "verify": "read",
}
COMMANDS_FOR_A_DAEMON = {"top --json": "start", "pause": "start", "resume": "start", "reload": "start"}
READING_COMMANDS = {
    "search --help": "start",
    **COMMANDS_BESIDE_A_DAEMON,
    "history URL": "start",
    "diff URL": "start",
    "readlinkdb URL": "start",
    "readseg": "start",
    "seeds": "start",
    "config": "start",
    "plugins": "start",
    "from-nutch NUTCH": "start",
    "parsechecker URL": "fetch URL",
    "indexchecker URL": "fetch URL",
    "readdb": "export crawl_fetch",
    "export": "export parse_text",
    "export --format csv": "export parse_text",
    "export --sections": "export parse_text",
    "export links": "export parse_data",
    "export broken": "export parse_data",
    "export warc": "unpack",
}
# Each of these runs once, in this order.
CHANGING_COMMANDS = {
    "init site-search --dir EMPTY": "start",
    "crawl URL --max-pages 1 --delay 0 --dir NEW": "fetch URL",
    "backup BACKUP": "copy",
    "reshard 2 --dir BACKUP": "copy",
    "import WARC --dir IMPORTED": "index content",
    "rebuild index": "index parse_text",
    "rebuild linkdb": "export parse_data",
    "reparse": "index content",
    "compact": "copy",
    "linkrank": "export parse_data",
    "host HOST --delay 1": "start",
    "freegen URL": "start",
    "recrawl": "export crawl_fetch",
    "exclude /howto/": "start",
    "purge --yes URL": "copy",
    "inject SEEDS": "inject SEEDS",
}
_WEB_ADDRESS = "127.0.0.1:8080"


def run(command: list[str]) -> None:
    done = subprocess.run(
        command,
        env=direct_environment(),
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
    )
    if done.returncode:
        raise BenchmarkError(f"{shlex.join(command)} failed: {done.stderr.decode()[-2000:]}")


def bare_command(function: str, directory: Path, *arguments: str) -> list[str]:
    return [sys.executable, "-m", bare.__name__, function, str(directory), *arguments]


def command_jobs(
    table: dict[str, str], directory: Path, inputs: dict[str, str], note: str = ""
) -> Iterator[Job]:
    for line, peer in table.items():
        name, *arguments = [inputs.get(word, word) for word in line.split()]
        function, *peer_arguments = [inputs.get(word, word) for word in peer.split()]
        ours = [*crawlerd_command(directory, name), *arguments]
        theirs = bare_command(function, directory, *peer_arguments)
        yield Job(
            line + note, partial(run, ours), function, partial(run, theirs), line not in CHANGING_COMMANDS
        )


def search_job(name: str, search: Callable[[str], object], directory: Path) -> Job:
    def search_all(search: Callable[[str], object]) -> None:
        for query in QUERIES:
            search(query)

    search_all(search)  # The first search opens the index.
    peer = partial(search_all, bare.searcher(directory))
    return Job(f"{len(QUERIES)} searches, {name}", partial(search_all, search), "tantivy", peer)


def web_search(query: str) -> None:
    with closing(HTTPConnection(_WEB_ADDRESS)) as connection:
        connection.request("GET", "/?" + urlencode({"q": query}))
        response = connection.getresponse()
        response.read()
    if response.status != 200:
        raise BenchmarkError(f"the web page answered with {response.status}")


def mcp_jobs(directory: Path, url: str) -> Iterator[Job]:
    def client_of(command: list[str]) -> Client:
        return Client(StdioServerParameters(command=command[0], args=command[1:]))

    with (
        start_blocking_portal() as portal,
        portal.wrap_async_context_manager(client_of(crawlerd_command(directory, "mcp"))) as ours,
        portal.wrap_async_context_manager(client_of(bare_command("serve_mcp", directory))) as theirs,
    ):

        def call(client: Client, tool: str, **arguments: str) -> None:
            answer = portal.call(client.call_tool, tool, arguments)
            if answer.is_error:
                raise BenchmarkError(f"the MCP tool {tool} failed: {answer.content}")

        yield search_job("MCP", lambda query: call(ours, "search", query=query), directory)
        echo = partial(call, theirs, "echo", text=url)
        yield Job("MCP fetch", partial(call, ours, "fetch", url=url), "mcp", echo)
        yield Job("MCP sites", partial(call, ours, "sites"), "mcp", echo)
        yield Job("MCP changes", partial(call, ours, "changes"), "mcp", echo)


def change_page(directory: Path, url: str, folder: Path) -> str:
    """Give one of Git's pages a second version. Returns the cursor of an export from before that."""
    cursor = folder / "cursor"
    run(crawlerd_command(directory, "export", "--no-text", "--cursor-file", str(cursor)))
    html = (GIT.root / url.rpartition("/")[2]).read_bytes().replace(b"conflict", b"clash")
    archive = folder / "change.warc"
    archive.write_bytes(archived_page(url, html))
    run(crawlerd_command(directory, "import", str(archive)))
    return cursor.read_text().strip()


def is_idle() -> bool:
    cost = cost_of(partial(time.sleep, 0.5))
    return cost.cpu_ms < cost.wall_ms / 10


def crawl_jobs(size: Size, folder: Path) -> Iterator[Job]:
    directory = folder / "crawl"
    with serve(sites=size.sites) as served:
        run_crawl(served.seeds, directory)
        host = served.hosts[-1]
        seeds = folder / "seeds.txt"
        seeds.write_text("\n".join(host.url(f"/new/{number}.html") for number in range(size.injected_urls)))
        nutch = folder / "nutch-site.xml"
        nutch.write_text("<configuration/>")
        url = host.url("/git-merge.html")
        inputs = {
            "QUERY": QUERIES[0],
            "URL": url,
            "HOST": host.address,
            "NUTCH": str(nutch),
            "SEEDS": str(seeds),
            "WARC": str(next(directory.glob("segments/*/content/*.gz"))),
            "CURSOR": change_page(directory, url, folder),
            **{name: str(folder / name.lower()) for name in ("BACKUP", "IMPORTED", "EMPTY", "NEW")},
        }
        yield from command_jobs(READING_COMMANDS, directory, inputs)
        with crawlerd.open_crawl(directory) as crawl:
            yield search_job("Python", crawl.search, directory)
        yield from mcp_jobs(directory, url)
        with run_daemon(directory, [f"web.listen={_WEB_ADDRESS}"]) as daemon:
            wait_for(daemon, directory, "the daemon's start", lambda status: status["state"] == "running")
            wait_for(daemon, directory, "the daemon to fall idle", lambda _: is_idle())
            yield search_job("web page", web_search, directory)
            yield from command_jobs(COMMANDS_BESIDE_A_DAEMON, directory, inputs, ", daemon")
            yield from command_jobs(COMMANDS_FOR_A_DAEMON, directory, inputs, ", daemon")
            stop = partial(run, crawlerd_command(directory, "stop"))
            yield Job("stop, daemon", stop, "start", partial(run, bare_command("start", directory)), False)
        yield from command_jobs(CHANGING_COMMANDS, directory, inputs)


def pdf_text(body: bytes) -> list[str]:
    with closing(pypdfium2.PdfDocument(body)) as pdf:
        return [page.get_textpage().get_text_range() for page in pdf]


def xml_texts(body: bytes) -> list[str]:
    return list(etree.fromstring(body).itertext())


_OFFICE_FORMATS = ("docx", "pptx", "xlsx", "doc", "ppt", "xls", "odt", "odp", "ods", "rtf", "epub")
# A file's extension, the library that it is compared with, and the call of that library.
FORMATS: dict[str, tuple[str, Callable[[bytes], object]]] = {
    "html": ("turbohtml", bare.html_markdown),
    "md": ("markdown-it", lambda body: MarkdownIt().parse(body.decode())),
    "txt": ("str.split", lambda body: body.decode().split()),
    "rst": ("str.split", lambda body: body.decode().split()),
    "json": ("json", json.loads),
    "xml": ("lxml", xml_texts),
    "rss": ("lxml", xml_texts),
    "csv": ("anydoc", partial(anydoc.to_markdown_bytes, format="csv")),
    "pdf": ("pdfium", pdf_text),
    **dict.fromkeys(_OFFICE_FORMATS, ("anydoc", anydoc.to_markdown_bytes)),
}


def file_jobs(size: Size, folder: Path) -> Iterator[Job]:
    parsers = Parsers(Context())

    def parse(body: bytes, extension: str) -> Parse:
        url = f"http://127.0.0.1/file.{extension}"
        headers = {"content-type": mimetypes.guess_type(url)[0] or ""}
        return parsers.parse(Content(url, body, parsers.type_of(headers, body), headers))

    html = (PYTHON.root / size.page).read_bytes()
    page = parse(html, "html")
    for extension, (library, read) in FORMATS.items():
        body = html if extension == "html" else document(page.markdown, extension)
        if body is None:
            print(f"{extension} is left out: LibreOffice is not installed.", file=sys.stderr)
            continue
        found = parse(body, extension)
        if not (found.text or found.outlinks):
            raise BenchmarkError(f"the {extension} file gave no text and no links")
        yield Job(f"parse {extension}", partial(parse, body, extension), library, partial(read, body))
    yield from embedding_jobs(page)


def embedding_jobs(page: Parse) -> Iterator[Job]:
    folder = model_files.cached_model(Settings().search.model)
    if folder is None:
        print(
            "Embedding is left out until a crawl with semantic search has fetched the model.", file=sys.stderr
        )
        return
    model = Model(folder)
    texts = [passage.text for passage in model.passages(page)]
    tokenizer = Tokenizer.from_file(str(folder / model_files.TOKENIZER_FILE)).compile()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(
        model_files.network_file(folder), options, ["CPUExecutionProvider"]
    )

    def embed() -> None:
        for passage in model.passages(page):
            model.embed_passage(passage.text)

    def run_network() -> None:
        for text in texts:
            ids = np.array([tokenizer.encode(text, padding=None, truncation=None).ids], dtype=np.int64)
            session.run(None, {"input_ids": ids, "attention_mask": ids * 0 + 1, "token_type_ids": ids * 0})

    yield Job("embed a page", embed, "onnxruntime", run_network)


def main() -> int:
    groups = {"crawl": crawl_jobs, "files": file_jobs}
    parser = argparse.ArgumentParser(
        "python -m benchmarks.timings", description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("--size", choices=SIZES, help="only this size")
    parser.add_argument("--only", choices=groups, help="only the rows that use a crawl, or a single file")
    options = parser.parse_args()
    if not namespace.is_inside():
        if (prefix := namespace.prefix()) is None:
            parser.error("it needs a network namespace, and `unshare` cannot make one here")
        return subprocess.run([*prefix, sys.executable, "-m", "benchmarks.timings", *sys.argv[1:]]).returncode
    sizes = [options.size] if options.size else list(SIZES)
    rows: dict[tuple[str, str], list[tuple[Cost, Cost]]] = {}
    for size in sizes:
        for group in [options.only] if options.only else groups:
            with tempfile.TemporaryDirectory(prefix="bench-timings-") as folder:
                for job in groups[group](SIZES[size], Path(folder)):
                    costs = cost_of(job.call, job.repeat), cost_of(job.peer_call)
                    print(f"  {size}: {job.name:<44}{columns(*costs)}", file=sys.stderr)
                    rows.setdefault((job.name, job.peer), []).append(costs)
    print(
        f"{'ms':<44}{'bare':<12}"
        + "".join(f"{size + ' wall':>14}{'CPU':>9}{'bare':>9}{'ratio':>7}" for size in sizes)
    )
    for (name, peer), pairs in rows.items():
        print(f"{name:<44}{peer:<12}" + "".join(columns(*pair) for pair in pairs))
    results = {name: dict(zip(sizes, pairs, strict=True)) for (name, _), pairs in rows.items()}
    print("Wrote", os.path.relpath(write_json("timings", {"ours_and_bare_wall_and_cpu_ms": results})))
    return 0


def columns(ours: Cost, peer: Cost) -> str:
    return f"{ours.wall_ms:>14,.1f}{ours.cpu_ms:>9,.1f}{peer.cpu_ms:>9,.1f}{ours.cpu_ms / peer.cpu_ms:>7.1f}"


if __name__ == "__main__":
    sys.exit(main())
