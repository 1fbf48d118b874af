import subprocess
import tempfile
from pathlib import Path


def patched(text, diff):
    """What the system's `patch` makes of the text. Each hunk must fit exactly where it says."""
    if not diff:
        return text
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "page")
        file.write_bytes(text.encode())
        command = ["patch", "--binary", "--force", "--fuzz=0", file]
        done = subprocess.run(command, input=diff.encode(), capture_output=True, check=True)
        assert b"offset" not in done.stdout
        return file.read_bytes().decode()
