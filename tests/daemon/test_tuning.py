import json
import resource

import pytest


@pytest.mark.slow
def test_open_files_stay_under_the_limit(crawler, web):
    seeds = [web.site().add_page("/", delay_s=0.05) for _ in range(300)]
    result = crawler.cli(
        "crawl", *seeds, "--json", preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (160, 160))
    )
    assert json.loads(result.stdout)["results"] == {"fetched": 300}
