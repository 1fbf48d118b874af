"""Runs the code blocks of a guide in docs/guides/, as a reader would, against loopback sites.

    with Guide("search.md", tmp_path, {"https://www.example.org": site.origin}) as guide:
        guide.run("Crawl")                  # The blocks under the heading "Crawl".
        site.add_page("/new")
        assert "/new" in guide.run("Keep it fresh")

Leaving the `with` stops whatever the guide left running, and fails the test if a block was never run.

| Block | Is |
|---|---|
| `sh` | run by `bash -e -o pipefail`, in a shell of its own |
| `python` | run as a script |
| any but `sh` whose first line is `# Save as PATH` or `# Add to PATH` | written or appended to that file |
| any other, such as `text` for sample output, or one after the line `<!-- not run -->` | skipped |
"""

import os
import re
import signal
import subprocess
import sys
import tempfile
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

GUIDES = Path(__file__).parents[2] / "docs" / "guides"
_HEADING_OR_BLOCK = re.compile(
    r"^#+ (?P<heading>[^\n]+)$|^(?P<skip><!-- not run -->\n+)?```(?P<language>\w*)\n(?P<code>.*?)^```$",
    re.MULTILINE | re.DOTALL,
)
_FILE_LINE = re.compile(r"# (Save as|Add to) (\S+)\n")
_PLACEHOLDER_URL = re.compile(r"https?://[\w.-]*example\.(?:org|com|net)")
_COMMANDS = {"sh": ["bash", "-e", "-o", "pipefail", "-c"], "python": [sys.executable, "-c"]}


@dataclass
class _Block:
    heading: str
    language: str
    code: str
    has_run: bool = False


def _blocks_of(text):
    heading = ""
    for found in _HEADING_OR_BLOCK.finditer(text):
        if found["heading"]:
            heading = found["heading"]
        elif not found["skip"] and (found["language"] in _COMMANDS or _FILE_LINE.match(found["code"])):
            yield _Block(heading, found["language"], found["code"])


class Guide:
    def __init__(self, name, folder, replacements):
        """`replacements` maps text in the guide, such as its example origin, to what the test uses instead."""
        text = (GUIDES / name).read_text()
        for old, new in replacements.items():
            assert old in text, f"{name} does not have {old!r}"
            text = text.replace(old, new)
        self.folder = folder
        self.environment = {
            key: value for key, value in os.environ.items() if not key.startswith("CRAWLERD_")
        }
        self.environment["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
        self._blocks = list(_blocks_of(text))
        self._process_groups = []

    def run(self, heading=None):
        """Runs the blocks directly under a heading, or else all. Returns their stdout and stderr together."""
        blocks = [block for block in self._blocks if heading in (None, block.heading)]
        assert blocks, f"there is no block to run under {heading!r}"
        return "".join(map(self._run_block, blocks))

    def shell(self, code):
        """Runs a command of the test's own in the guide's folder."""
        return self._execute("sh", code)

    def _run_block(self, block):
        block.has_run = True
        file_line = _FILE_LINE.match(block.code)
        if block.language == "sh" or not file_line:
            return self._execute(block.language, block.code)
        path = self.folder / file_line[2]
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("w" if file_line[1] == "Save as" else "a") as file:
            file.write(block.code)
        return ""

    def _execute(self, language, code):
        assert not _PLACEHOLDER_URL.search(code), f"a URL was not replaced by a loopback one:\n{code}"
        # The output goes to a file, because a daemon in the background would keep a pipe open.
        with tempfile.NamedTemporaryFile("a", dir=self.folder, prefix=".output-") as output:
            process = subprocess.Popen(
                [*_COMMANDS[language], code],
                cwd=self.folder,
                env=self.environment,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                process_group=0,
            )
            self._process_groups.append(process.pid)
            status = process.wait()
            printed = Path(output.name).read_text()
        assert status == 0, f"exit status {status} from:\n{code}\n{printed}"
        return printed

    def __enter__(self):
        return self

    def __exit__(self, error_type, *_):
        for group in self._process_groups:
            with suppress(ProcessLookupError):
                os.killpg(group, signal.SIGKILL)
        if error_type is None:
            left_out = {block.heading for block in self._blocks if not block.has_run}
            assert not left_out, f"the test did not run {sorted(left_out)}"
