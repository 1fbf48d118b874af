"""Writes a crawl of pages that are much alike. Run it with a checkout of the release on PYTHONPATH:

PYTHONPATH=RELEASE python make.py alike-format-N.tar.gz
"""

import sys
import tarfile
import tempfile
from pathlib import Path

from tests.formats.make import anonymous
from tests.support.sim import Sim
from tests.support.web import Reply

TEXT = "<p>" + "The lighthouse stands on a rock, and its lamp turns through the night. " * 5 + "</p>"
BODIES = {
    **{f"gallery/{n}": f"{TEXT}<figure><img src=/{n}.jpg><figcaption>View {n}</figcaption></figure>" for n in "123"},
    **{f"album/{n}/": "<p>A photo from our trip.</p><img src=photo.jpg>" for n in "12"},
    **dict.fromkeys(["call", "contact", "reach-us"], "<p>Call us at (404) 555-0123.</p>"),
    **dict.fromkeys(["story", "story-copy"], f"<h1>Story</h1>{TEXT}"),
    "shirt": f"<h1>Shirt</h1>{TEXT}",
    "shirt-red": f"<link rel=canonical href=/shirt><h1>Shirt</h1>{TEXT}<p>Now in red.</p>",
}  # fmt: skip

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        sim = Sim(Path(temporary) / "crawl")
        sim.pages = {
            f"http://a.test/{path}": Reply(f"<title>Ours</title>{body}") for path, body in BODIES.items()
        }
        sim.open().inject(*sim.pages)
        sim.crawl()
        print("searchable:", *sim.docs)
        sim.close()
        with tarfile.open(sys.argv[1], "x:gz") as tar:
            tar.add(sim.directory, ".", filter=anonymous)
