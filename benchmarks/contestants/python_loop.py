"""The README's loop, which writes each page's Markdown. Arguments: a file, the crawl directory, then the seeds."""

import json
import sys

import crawlerd

SETTINGS = {"fetch.delay_s": 0, "dedup.mode": "off"}

if __name__ == "__main__":
    file_name, directory, *seeds = sys.argv[1:]
    with open(file_name, "w") as file:
        for page in crawlerd.crawl(seeds, dir=directory, settings=SETTINGS):
            print(json.dumps({"url": page.url, "markdown": page.markdown}), file=file)
