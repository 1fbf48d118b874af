import pytest

from crawlerd.urls.actions import ACTS, acts

ACTING = """
/logout /logout.html /accounts/logout/ /users/sign_out /Account/LogOff /logout.php?next=/ /wiki/logout.php?token=a
/index.php?title=Special:UserLogout /wiki/Special:UserLogout /d.php?id=start&do=logout&sectok=1 /?logout
/?task=user.logout /?r=site/logout /ucp.php?mode=delete_cookies /posts/12/delete /blog/12/delete /delete/12
/delete-account /deleteUser?id=3 /unsubscribe?email=a /unsubscribe/8f3a61c2e9b04d77 /orders/12/cancel
/cart?remove_item=3 /?add-to-cart=5 /w?action=rollback /w?action=watch /vote?id=4 /app/logout;v=1
/blog/my-post/delete /users/12/logout /sql/delete?id=3 /functions/12/delete /account/delete
/functions/resize/delete
"""
PAGES = """
/blog/2020/05/reset
/ /how-to-log-out /blog/logging-out /wiki/Logout /wiki/Help:Logout /docs/logout /help/delete-account /sql-delete.html
/index.php?title=Logout /d.php?id=howto:logout /search?q=delete /w?action=history /watch?v=12 /cancel /deleted-scenes
/api/delete.html /delete/overview /catalog/outdoor /blogout /list?remove=0 /repo/tree/src/delete?id=main /2020/05/why-we-delete
/blog/2020/05/logout /docs/api/users/delete /block/123 /event?reset=1&id=2
/sql/delete /en/sql-reference/delete /v2/statements/revoke /cli/remove /std/vector/methods/erase
"""


@pytest.mark.parametrize("path", ACTING.split())
def test_links_that_act(path):
    assert acts(f"http://a.test{path}")


@pytest.mark.parametrize("path", PAGES.split())
def test_pages_about_acting(path):
    assert not acts(f"http://a.test{path}")


@pytest.mark.parametrize(
    ("path", "expected"), [("/vector/erase", False), ("/logout", True), ("/12/delete", True)]
)
def test_a_host_of_manuals(path, expected):
    assert acts(f"http://docs.a.test{path}") is expected


@pytest.mark.parametrize("identity", ["none", "credentials", "cookie"])
async def test_a_link_that_acts_is_followed_only_by_nobody_or_by_choice(crawler, site, identity):
    if identity == "credentials":
        crawler.settings["fetch.credentials"] = [{"origin": site.origin, "bearer": "secret"}]
    headers = {"Set-Cookie": "session=1"} if identity == "cookie" else {}
    links = ["/logout", "/help/logout", "/unsubscribe?token=abc"]
    await crawler.crawl(site.add_page("/", links=links, headers=headers))
    assert set(site.paths()) == {"/", "/help/logout"} | ({"/logout"} if identity == "none" else set())
    assert crawler.record(site.url(links[2])).reason == ACTS
    crawler.settings["sites"] = [{"url": site.url("/unsubscribe"), "follow_actions": True}]
    await crawler.crawl()
    assert links[2] in site.paths()
