"""crawlberg follows links, obeys robots.txt and writes each page's Markdown. Arguments: a file, then the seeds."""

import json
import sys

import crawlberg
import uvloop

CONFIG = crawlberg.CrawlConfig(
    browser=crawlberg.BrowserConfig(mode="never"),
    content=crawlberg.ContentConfig(include_document_structure=False),  # That tree is no part of the job.
    download_documents=False,
    rate_limit_ms=0,
    respect_robots_txt=True,
    ssrf=crawlberg.SsrfPolicy(deny_private=False),  # The sites are on loopback.
    ssrf_deny_private_explicit=False,
    stay_on_domain=True,
)


async def crawl(file_name: str, seeds: list[str]) -> None:
    # Its streaming call is no quicker, and gives Python each page only as a string of JSON.
    batch = await crawlberg.batch_crawl(crawlberg.create_engine(CONFIG), seeds)
    with open(file_name, "w") as file:
        for site in batch.results:
            for page in site.result.pages:
                if page.markdown:
                    print(json.dumps({"url": page.url, "markdown": page.markdown.content}), file=file)


if __name__ == "__main__":
    uvloop.run(crawl(sys.argv[1], sys.argv[2:]))
