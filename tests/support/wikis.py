"""Small private instances of real DokuWiki and MediaWiki, from Debian's packages, on loopback."""

import hashlib
import os
import re
import shutil
import socket
import sqlite3
import subprocess
import time
from contextlib import closing, contextmanager
from pathlib import Path

import pytest

from tests.support.harness import DAY_S, wait_for
from tests.support.servers import free_port

USER = "crawler"
PASSWORD = "Tr0ub4dor &=+é horse"
# Each page's name, and a word that only its text has.
PAGES = {"apples": "russet", "bridges": "cantilever", "comets": "perihelion", "dunes": "barchan"}


def _text_of(name):
    return f"All that the team knows about {name} begins with the word {PAGES[name]}.\n"


class Wiki:
    """One instance in `home`, served by PHP's own web server."""

    program: Path
    login_path: str
    login_fields: dict[str, str]

    def __init__(self, home):
        self.home = home
        self.port = free_port()
        self.origin = f"http://127.0.0.1:{self.port}"
        self.root = self.program
        self._log = home / "requests.log"
        self._environment = dict(os.environ)
        (home / "sessions").mkdir(parents=True)

    @classmethod
    @contextmanager
    def serving(cls, home):
        if not (shutil.which("php") and cls.program.exists()):
            assert not os.environ.get("CRAWLERD_TEST_WIKIS"), f"php or {cls.program} is missing"
            pytest.skip(f"it needs php and {cls.program}")
        wiki = cls(home)
        wiki._build()
        options = ["-d", "opcache.enable_cli=1", "-d", f"session.save_path={home / 'sessions'}"]
        command = ["php", *options, "-S", f"127.0.0.1:{wiki.port}", "-t", wiki.root]
        with (
            wiki._log.open("wb") as log,
            subprocess.Popen(command, env=wiki._environment, stdout=log, stderr=log) as server,
        ):
            try:
                wait_for(lambda: server.poll() is not None or "started" in wiki._log.read_text())
                assert server.poll() is None, wiki._log.read_text()
                socket.create_connection(("127.0.0.1", wiki.port)).close()
                yield wiki
            finally:
                server.kill()

    def credentials(self, **fields):
        """A value for `fetch.credentials`."""
        login = {"url": self.origin + self.login_path, "fields": self.login_fields | fields}
        return [{"origin": self.origin, "login": login}]

    def requests(self):
        """The method and path of each request so far."""
        return re.findall(r"\[\d{3}\]: (\w+) (\S+)", self._log.read_text(errors="replace"))

    def posts(self):
        return [path for method, path in self.requests() if method == "POST"]

    def _php(self, *arguments):
        done = subprocess.run(["php", *arguments], env=self._environment, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    def _build(self):
        raise NotImplementedError


class DokuWiki(Wiki):
    """Signed out, every page is a 200 with a login form. The page `board` is closed to the user too."""

    program = Path("/usr/share/dokuwiki")
    login_path = "/doku.php?id=start&do=login"
    login_fields = {"u": USER, "p": PASSWORD}  # noqa: RUF012

    def url(self, name="start"):
        return f"{self.origin}/doku.php?id={name}"

    def end_sessions(self):
        """DokuWiki can sign a user in again from its cookie, unless the salt of that has changed."""
        for salt in (self.root / "data/meta").glob("_htcookiesalt*"):
            salt.write_text(os.urandom(32).hex())
        for session in (self.home / "sessions").iterdir():
            session.unlink(missing_ok=True)

    def content(self):
        """All that users can change."""
        folders = ("conf", "data/pages", "data/attic", "data/media", "data/locks")
        files = [file for folder in folders for file in (self.root / folder).rglob("*") if file.is_file()]
        files += (self.root / "data/meta").rglob("*.mlist")  # Subscriptions.
        return {str(file): hashlib.sha256(file.read_bytes()).hexdigest() for file in files}

    def _build(self):
        self.root = root = self.home / "dokuwiki"
        left_out = shutil.ignore_patterns("preload.php", ".htaccess*")
        shutil.copytree(self.program, root, ignore=left_out, ignore_dangling_symlinks=True)
        own = shutil.ignore_patterns("local.php*", "*.auth.php*")
        shutil.copytree("/etc/dokuwiki", root / "conf", ignore=own, dirs_exist_ok=True)
        for name in "pages attic cache index locks log media media_attic media_meta meta tmp".split():  # noqa: SIM905
            (root / "data" / name).mkdir(parents=True, exist_ok=True)
        (root / "conf/local.php").write_text(
            "<?php $conf['title'] = 'Team wiki'; $conf['useacl'] = 1; $conf['superuser'] = '@admin';\n"
            f"$conf['updatecheck'] = 0; $conf['dnslookups'] = 0; $conf['savedir'] = '{root}/data';\n"
        )
        (root / "conf/acl.auth.php").write_text("* @ALL 0\n* @user 16\nboard @user 0\n")
        hashed = self._php("-r", "echo password_hash($argv[1], PASSWORD_BCRYPT, ['cost' => 4]);", PASSWORD)
        (root / "conf/users.auth.php").write_text(f"{USER}:{hashed}:Crawler:crawler@example.invalid:user\n")
        pages = {name: f"====== {name} ======\n{_text_of(name)}" for name in PAGES}
        pages["board"] = "====== board ======\nOnly the board may read about the takeover.\n"
        pages["start"] = "====== Handbook ======\n" + "".join(f"  * [[{name}]]\n" for name in pages)
        long_ago = time.time() - 30 * DAY_S  # A page that was edited lately says noindex.
        for name, text in pages.items():
            file = root / f"data/pages/{name}.txt"
            file.write_text(text)
            os.utime(file, (long_ago, long_ago))


class MediaWiki(Wiki):
    """Signed out, every page is a 200 with a link to the login page."""

    program = Path("/usr/share/mediawiki")
    login_path = "/index.php?title=Special:UserLogin"
    login_fields = {"wpName": USER, "wpPassword": PASSWORD}  # noqa: RUF012

    def url(self, name="Main_Page"):
        return f"{self.origin}/index.php/{name[0].upper()}{name[1:]}"

    def end_sessions(self):
        """A session is valid only with its user's present token."""
        with self._database() as database, database:
            database.execute("update user set user_token = ?", [os.urandom(16).hex()])

    def content(self):
        """All that users can change."""
        tables = ("revision", "archive", "watchlist", "user_properties", "logging", "page_restrictions")
        with self._database() as database:
            return {table: database.execute(f"select * from {table}").fetchall() for table in tables}

    def _database(self):
        return closing(sqlite3.connect(self.home / "data/wiki.sqlite", timeout=30))

    def _build(self):
        tools = self.program / "maintenance"
        settings = self.home / "LocalSettings.php"
        self._environment["MW_CONFIG_FILE"] = str(settings)
        self._php(
            *(tools / "install.php", "--confpath", self.home, "--server", self.origin, "--scriptpath", ""),
            *("--dbtype", "sqlite", "--dbname", "wiki", "--dbpath", self.home / "data", "--skins", "Vector"),
            *("--pass", os.urandom(12).hex(), "Team wiki", "Admin"),
        )
        with settings.open("a") as file:
            file.write(
                "$wgPingback = false; $wgUseInstantCommons = false; $wgJobRunRate = 0;\n"
                f"$wgCacheDirectory = '{self.home}/cache'; $wgGroupPermissions['*']['read'] = false;\n"
                "$wgGroupPermissions['*']['edit'] = $wgGroupPermissions['*']['createaccount'] = false;\n"
            )
        self._php(tools / "createAndPromote.php", USER, PASSWORD)
        pages = {name: _text_of(name) for name in PAGES}
        pages["Main Page"] = "The handbook.\n" + "".join(f"* [[{name}]]\n" for name in PAGES)
        for name, text in pages.items():
            (self.home / f"{name}.txt").write_text(text)
        # The main page comes last. No job runs to refresh it, so its links to later pages would stay edit links.
        files = [self.home / f"{name}.txt" for name in pages]
        self._php(tools / "importTextFiles.php", "--overwrite", "-u", "Admin", *files)
