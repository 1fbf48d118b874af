import urllib.parse
import urllib.request
from http.cookiejar import MozillaCookieJar

from tests.support.guides import Guide
from tests.support.wikis import PASSWORD, DokuWiki


def export_cookies(wiki, path):
    jar = MozillaCookieJar(path)
    browser = urllib.request.build_opener(
        urllib.request.ProxyHandler({}), urllib.request.HTTPCookieProcessor(jar)
    )
    browser.open(wiki.origin + wiki.login_path, urllib.parse.urlencode(wiki.login_fields).encode()).close()
    jar.save(ignore_discard=True)


def test_the_guide_works_on_a_real_wiki(tmp_path):
    with DokuWiki.serving(tmp_path / "server") as wiki:
        replacements = {
            "https://wiki.example.org": wiki.origin,
            "wiki.example.org": "127.0.0.1",
            "[[fetch.credentials]]": "fetch.delay_s = 0\n[[fetch.credentials]]",
        }
        with Guide("login.md", tmp_path, replacements) as guide:
            guide.environment["WIKI_PASSWORD"] = PASSWORD
            guide.run("Name the form and its fields")
            guide.run("Try one page, then crawl")
            assert wiki.url("comets") in guide.shell("crawlerd search --dir wiki perihelion")
            guide.run("If the sign-in fails")
            export_cookies(wiki, tmp_path / "cookies.txt")
            guide.run("Single sign-on")
            assert wiki.url("comets") in guide.shell("crawlerd search --dir sso perihelion")
