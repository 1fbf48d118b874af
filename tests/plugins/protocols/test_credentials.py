"""Credentials reach their origin, and are never shown or stored."""

import base64
import gzip

import zstandard

from tests.support.web import redirect


def unpacked(path):
    data = path.read_bytes()
    if path.suffix == ".zst":
        return zstandard.ZstdDecompressor().stream_reader(data, read_across_frames=True).readall()
    return gzip.decompress(data) if path.suffix == ".gz" else data


def test_credentials_reach_their_origin_and_nothing_else(crawler, web, tmp_path):
    basic, bearer = web.site(), web.site()
    other_port = web.site(address=basic.address)
    basic.add("/", redirect(other_port.add_page("/", "public"), 302))
    crawler.settings |= {"log.level": "debug", "fetch.allow_networks": ["127.0.0.0/8"]}
    config = tmp_path / "secrets.toml"
    config.write_text(f"""
        [[fetch.credentials]]
        origin = "{basic.url()}"
        username = "me"
        password = "hunter2"

        [[fetch.credentials]]
        origin = "{bearer.origin}"
        bearer = "hunter3"
        headers = {{ X-Key = "hunter4" }}
    """)
    bearer.add_page("/", headers={"Set-Cookie": "id=hunter5"})
    result = crawler.cli("crawl", "--config", config, basic.url(), bearer.url())
    encoded = base64.b64encode(b"me:hunter2").decode()
    assert basic.log[-1].headers["authorization"] == f"Basic {encoded}"
    assert [bearer.log[-1].headers[name] for name in ("authorization", "x-key")] == [
        "Bearer hunter3",
        "hunter4",
    ]
    assert other_port.paths() == ["/"]
    crawler.settings["fetch.proxy"] = "http://me:hunter6@127.0.0.1:1"
    stored = {path: unpacked(path) for path in crawler.directory.rglob("*") if path.is_file()}
    assert any(b'"text":"public"' in data for path, data in stored.items() if path.suffix == ".zst")
    everything = str(
        [
            result.stdout,
            result.stderr,
            crawler.cli("config", "--config", config).stdout,
            [s.headers for s in other_port.log],
            stored,
        ]
    )
    assert "hunter" not in everything
    assert encoded not in everything
