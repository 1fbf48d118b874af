import pytest

from crawlerd.model.errors import UsageError
from crawlerd.model.records import Seed
from crawlerd.plugins.urls.seeds.files import find_sources, seed_batches
from crawlerd.plugins.urls.seeds.lines import TitleLine

CLEAN = "http://a.test/x,y\tnutch.score=2.5\ttopic=world news\nhttp://b.test/\n"
SEEDS = [Seed("http://a.test/x,y", 2.5, metadata={"topic": "world news"}), Seed("http://b.test/")]


async def read(tmp_path, data):
    path = tmp_path / "seeds.txt"
    path.write_bytes(data if isinstance(data, bytes) else data.encode())
    batches = [batch async for batch in seed_batches([path])]
    problems = [(n, str(p)) for batch in batches for n, p in batch.problems if not isinstance(p, TitleLine)]
    return [seed for batch in batches for seed in batch.seeds], problems


@pytest.mark.parametrize(
    "data",
    [
        pytest.param(CLEAN, id="clean"),
        pytest.param("nutch.score=2.5\thttp://a.test/x,y\ttopic=world news\nb.test/", id="url-not-first"),
        pytest.param(
            "url;nutch.score;topic\n(link);(points)\nhttp://a.test/x,y;2.5;world news\nb.test/",
            id="units-row",
        ),
        pytest.param(
            "url\tNutch Score\ttopic\nhttp://a.test/x,y\t2.5\tworld news\nb.test/", id="header-words"
        ),
        pytest.param(CLEAN.encode("utf-8-sig"), id="bom"),
        pytest.param(CLEAN.encode("utf-16"), id="utf-16"),
        pytest.param(("\ufeff" + CLEAN).encode("utf-16-be"), id="utf-16-be"),
        pytest.param(CLEAN.replace("\n", "\r\n"), id="crlf"),
        pytest.param(CLEAN.replace("\n", "\r"), id="cr"),
        pytest.param("\n# mine\n" + CLEAN.replace("\n", "  \n\t\t\n").strip(), id="blanks-and-comments"),
        pytest.param(CLEAN.replace("http://", ""), id="bare-hosts"),
        pytest.param(CLEAN.replace("\t", "   "), id="spaces-for-tabs"),
        pytest.param("Seeds for example.org, 2026\n\nURL\n" + CLEAN, id="title-and-header"),
        pytest.param(CLEAN.replace("nutch.score=2.5", "Nutch.Score = 2,5"), id="case-and-decimal-comma"),
        pytest.param(
            '"http://a.test/x,y"\t"nutch.score=2.5"\t"topic=world news"\n"http://b.test/"\t\t', id="quoted"
        ),
        pytest.param(
            '"http://a.test/x,y",nutch.score=2.5,topic=world news\nhttp://b.test/,,\n,,\n', id="csv"
        ),
        pytest.param(
            "http://a.test/x,y;nutch.score=2.5;topic=world news\nhttp://b.test/;;\n", id="semicolons"
        ),
        pytest.param(
            "topic;URL;nutch.score\nworld news;http://a.test/x,y;2,5\n;http://b.test/;\n", id="columns"
        ),
    ],
)
async def test_reads_like_a_clean_file(tmp_path, data):
    assert await read(tmp_path, data) == (SEEDS, [])


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        (b"not a url", "not a URL"),
        (b"http://c.test/\tnutch.score=nan", "nutch.score must be a number"),
        (b"http://c.test/\tnutch.score=-1", "nutch.score must be a number"),
        (b"http://c.test/\tnutch.fetchInterval=0", "at least 1"),
        (b"http://c.test/\tnutch.fetchInterval=3,600", "thousands or decimals"),
        (b"http://c.test/\tnutch.fetchInterval=86.400", "ambiguous"),
        (b"http://c.test/\tnutch.score 2", "expected key=value"),
        (b"http://c.test/ http://d.test/", "a second URL"),
        (b"http://c.test/x,y,nutch.score=2", "cannot tell"),
        (b"http://c.test/\ttopic=caf\xe9", "UTF-8"),
        (b"http://c.test/,topic=news", "cannot tell"),
        (b"http://c.test/caf\xe9", "UTF-8"),
        pytest.param(b"http://c.test/" + b"x" * 600_000, "longer than", id="endless"),
    ],
)
async def test_bad_line_is_named_and_the_rest_go_in(tmp_path, line, cause):
    seeds, [(number, problem)] = await read(tmp_path, b"http://a.test/\n" + line + b"\nhttp://b.test/\n")
    assert [seed.url for seed in seeds] == ["http://a.test/", "http://b.test/"]
    assert number == 2
    assert cause in problem


async def test_line_numbers_hold_across_reads(tmp_path):
    seeds, problems = await read(tmp_path, "http://a.test/0\r\n" * 70_000 + "oops")
    assert (len(seeds), problems[0][0]) == (70_000, 70_001)


def test_a_missing_file_is_not_taken_for_a_host(tmp_path):
    (tmp_path / "a.txt").touch()
    (tmp_path / ".a.txt.swp").touch()
    sources = find_sources([str(tmp_path), "example.org/x", "localhost:8000"])
    assert sources == [tmp_path / "a.txt", "http://example.org/x", "http://localhost:8000"]
    with pytest.raises(UsageError, match="no such file"):
        find_sources(["missing-seeds.txt"])


PUNCTUATED = [
    f"http://a.test{path}" for path in ("/story,id=7", "/p;v=2", "/wiki/Inc.,", "/?a=1;", "/a b.pdf")
]


@pytest.mark.parametrize("urls", [PUNCTUATED, *([url] for url in PUNCTUATED if url[-1] not in ",;")])
@pytest.mark.parametrize("remark", ["", "\tnews"])
async def test_a_url_with_punctuation_goes_in_whole(tmp_path, urls, remark):
    assert await read(tmp_path, "".join(f"{url}{remark}\n" for url in urls)) == ([*map(Seed, urls)], [])


@pytest.mark.parametrize(
    "data",
    [
        b"http://a.test/\tnews\nhttp://b.test/x\tsee http://c.test/",
        b"a.test/\twebsite\nb.test/x\tcaf\xe9",
        b"news\ta.test/\nsport\tb.test/x",
        b"http://a.test/,news\nhttp://b.test/x,sport",
        b"http://a.test/;news\nhttp://b.test/x;",
        b"http://a.test/ the news\nhttp://b.test/x   sport",
    ],
)
async def test_a_column_of_remarks_rejects_no_seed(tmp_path, data):
    assert await read(tmp_path, data) == ([Seed("http://a.test/"), Seed("http://b.test/x")], [])


async def test_a_comma_in_every_url_gets_a_note(tmp_path):
    urls = ["http://a.test/story,7", "http://a.test/story,8"]
    seeds, [(_, note)] = await read(tmp_path, "\n".join(urls))
    assert seeds == [*map(Seed, urls)]
    assert '"sep=,"' in note
    assert await read(tmp_path, "\n".join(["sep=,", *urls])) == ([Seed("http://a.test/story")] * 2, [])


@pytest.mark.parametrize(
    "data",
    [
        "url;nutch.score\nhttp://a.test/;1.200\nhttp://b.test/;2,5",
        "\nhttp://a.test/\tnutch.score=1.200\nhttp://b.test/\tnutch.score=2,5",
        'url,nutch.score\nhttp://a.test/,1.200\nhttp://b.test/,"2,5"',
    ],
)
async def test_a_point_before_three_digits_is_ambiguous_among_decimal_commas(tmp_path, data):
    seeds, [(number, problem)] = await read(tmp_path, data)
    assert (seeds, number) == ([Seed("http://b.test/", 2.5)], 2)
    assert "1.200 is ambiguous" in problem


async def test_elsewhere_a_point_marks_decimals(tmp_path):
    assert await read(tmp_path, "http://a.test/\tnutch.score=1.200") == ([Seed("http://a.test/", 1.2)], [])


async def test_metadata_is_what_it_looks_like(tmp_path):
    [seed], _ = await read(tmp_path, "http://a.test/\ttopic=cafe\u0301\xa0news")
    assert seed.metadata == {"topic": "caf\xe9 news"}


@pytest.mark.parametrize(
    ("data", "metadata"),
    [
        ("Domain,URL\na.test,http://a.test/deep", {"Domain": "a.test"}),
        ("Site,URL\nAcme,a.test/deep", {"Site": "Acme"}),
        ("Link,URL\nhttp://b.test/,a.test/deep", {"Link": "http://b.test/"}),
        ("Host;Link\na.test;http://a.test/deep", {"Host": "a.test"}),
        ("Address\tWebsite\n1 High St\ta.test/deep", {"Address": "1 High St"}),
    ],
)
async def test_of_several_likely_columns_the_one_with_the_url_is_taken(tmp_path, data, metadata):
    assert await read(tmp_path, data) == ([Seed("http://a.test/deep", metadata=metadata)], [])


@pytest.mark.parametrize("mark", ",;")
@pytest.mark.parametrize(
    ("lines", "paths", "note"),
    [
        pytest.param(["/x,", "/y,"], ["/x", "/y"], "separate columns", id="empty-column"),
        pytest.param(["/x,,", "/y/,,"], ["/x", "/y/"], "separate columns", id="empty-columns"),
        pytest.param(["/x/,"], ["/x/"], "separate columns", id="lone-folder"),
        pytest.param(["/x", "/y/,"], ["/x", "/y/"], "separate columns", id="one-row-of-several"),
        pytest.param(["/x/,news", "/y,sport"], ["/x/", "/y"], "separate columns", id="words-after-a-folder"),
        pytest.param(["/a/,b/c"], ["/a/,b/c"], "part of it", id="lone-url"),
        pytest.param(["/a/,b"], ["/a/,b"], "part of it", id="lone-url-with-a-word"),
        pytest.param(["/x,"], ["/x,"], "part of it", id="lone-url-with-a-last-mark"),
        pytest.param(["/a/,b/c", "/d/,e/f"], ["/a/,b/c", "/d/,e/f"], "part of it", id="paths-go-on"),
        pytest.param(["/x,1,", "/y,"], ["/x,1,", "/y,"], "part of it", id="rows-of-two-widths"),
        pytest.param(["/,", "/y,"], ["/", "/y"], None, id="after-a-host"),
        pytest.param(["/x/,nutch.score=2"], ["/x/"], None, id="before-a-setting"),
    ],
)
async def test_a_mark_that_may_be_part_of_a_url_gets_one_note(tmp_path, mark, lines, paths, note):
    data = "".join(f"http://a.test{line}\n" for line in lines).replace(",", mark)
    seeds, problems = await read(tmp_path, data)
    assert [seed.url for seed in seeds] == [f"http://a.test{path}".replace(",", mark) for path in paths]
    assert [note in text and f'"{mark}"' in text for _, text in problems] == ([True] if note else [])


@pytest.mark.parametrize(
    ("data", "end"),
    [
        ('"http://a.test/x,"\n"http://a.test/y,"', ","),
        ("http://a.test/x,\tnews\nhttp://a.test/y,\tnews", ","),
        ("sep=,\nhttp://a.test/x,\nhttp://a.test/y,", ""),
        ("URL;\nhttp://a.test/x;\nhttp://a.test/y;", ""),
    ],
)
async def test_a_file_that_settles_the_doubt_gets_no_note(tmp_path, data, end):
    assert await read(tmp_path, data) == ([Seed(f"http://a.test/x{end}"), Seed(f"http://a.test/y{end}")], [])


async def test_a_tab_within_a_csv_cell_is_text(tmp_path):
    seed = Seed("http://a.test/x", metadata={"topic": "world\tnews"})
    assert await read(tmp_path, "url,topic\nhttp://a.test/x,world\tnews") == ([seed], [])
