import asyncio
import json
import shutil

import pytest

from crawlerd.model.errors import UsageError
from crawlerd.settings.file import read_table
from tests.support.semantic import need_model
from tests.support.web import Reply

MODEL = need_model()
LISTING = "/api/models/some/model/tree/main?recursive=true&expand=false"

from crawlerd.search.semantic.model import load_model  # noqa: E402


@pytest.fixture
def hub(crawler, site, tmp_path):
    """A server in place of Hugging Face, and an empty cache. The server has the model some/model."""
    crawler.env = {"HF_ENDPOINT": site.origin, "HF_HOME": str(tmp_path / "hf"), "HF_HUB_OFFLINE": "0"}
    crawler.env["HF_HUB_CACHE"] = str(tmp_path / "hf" / "hub")
    names = ["tokenizer.json", "onnx/model_quantized.onnx"]
    listing = [{"type": "file", "path": name, "size": 1, "oid": "0"} for name in names]
    site.add(LISTING, Reply(json.dumps(listing)))
    for number, name in enumerate(names):
        headers = {"X-Repo-Commit": "a" * 40, "ETag": f'"{number}"'}
        site.add(
            f"/some/model/resolve/main/{name}", Reply((MODEL.folder / name).read_bytes(), headers=headers)
        )
    crawler.settings["search.semantic"] = True
    return site


def test_a_model_is_fetched_once_and_then_needs_no_network(crawler, hub):
    crawler.cli("config", "set", "search.model", "some/model")
    requests = len(hub.paths())
    assert requests > 0
    crawler.cli("config", "set", "search.model", "some/model")
    assert len(hub.paths()) == requests


def test_an_unknown_model_stops_the_start(crawler, hub):
    crawler.settings["search.model"] = "some/other"
    done = crawler.cli("crawl", hub.url("/"), status=2)
    assert "search.model: some/other is no folder, and cannot be fetched" in done.stderr
    assert not crawler.directory.exists()


@pytest.mark.parametrize(
    "reply",
    [
        pytest.param(lambda seen: asyncio.Event().wait(), id="silence"),
        pytest.param(lambda seen: None, id="closed-connection"),
        pytest.param(Reply(status=501), id="server-error"),
    ],
)
def test_a_hub_that_fails_stops_the_start_but_is_no_mistake_of_the_user(crawler, hub, reply):
    hub.add(LISTING, reply)
    crawler.env["HF_HUB_ETAG_TIMEOUT"] = "1"
    crawler.settings["search.model"] = "some/model"
    assert "try again later" in crawler.cli("crawl", hub.url("/"), status=1).stderr
    assert not crawler.directory.exists()


def test_the_pooling_mode_is_obeyed_in_both_its_forms(tmp_path):
    folder = shutil.copytree(MODEL.folder, tmp_path / "model")
    (folder / "1_Pooling").mkdir()

    def embedded(**options):
        (folder / "1_Pooling" / "config.json").write_text(json.dumps(options))
        return list(load_model(str(folder)).embed_query("outer space"))

    mean = list(MODEL.embed_query("outer space"))
    assert embedded(pooling_mode="mean") == mean
    first = embedded(pooling_mode="cls")
    assert first != mean
    assert embedded(pooling_mode_cls_token=True, pooling_mode_mean_tokens=False) == first
    with pytest.raises(UsageError, match="its pooling mode is median"):
        embedded(pooling_mode="median")
    with pytest.raises(UsageError, match="its pooling mode is weightedmean"):
        embedded(pooling_mode_weightedmean_tokens=True)


@pytest.mark.parametrize(
    ("network", "message"),
    [
        pytest.param(None, "must be a folder with tokenizer.json and one of", id="no-network"),
        pytest.param(b"version https://git-lfs", "cannot be used", id="not-a-network"),
    ],
)
def test_a_bad_folder_stops_the_start(crawler, tmp_path, network, message):
    shutil.copy(MODEL.folder / "tokenizer.json", tmp_path)
    if network:
        (tmp_path / "model.onnx").write_bytes(network)
    crawler.settings |= {"search.semantic": True, "search.model": str(tmp_path)}
    with pytest.raises(UsageError, match=message):
        crawler.daemon()


@pytest.mark.parametrize(
    ("model", "is_path"), [("models/own", True), ("./gone", True), ("some/model", False)]
)
def test_a_folder_in_a_settings_file_starts_from_that_file(tmp_path, model, is_path):
    (tmp_path / "models" / "own").mkdir(parents=True)
    file = tmp_path / "crawlerd.toml"
    file.write_text(f'search.model = "{model}"')
    assert read_table(file)["search"]["model"] == (str(tmp_path / model) if is_path else model)
