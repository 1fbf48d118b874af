"""The command line: arguments in, tables or JSON out."""

import sys

from crawlerd.model.errors import CrawlerdError
from crawlerd.util.installation import require_linux

# On another system, importing the commands would already fail.
try:
    require_linux()
except CrawlerdError as error:
    sys.exit(f"crawlerd: {error}")
