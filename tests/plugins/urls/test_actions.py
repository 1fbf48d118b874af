import asyncio

import pytest

from crawlerd.model.lifecycle import FIRST
from crawlerd.plugins.urls.actions import ACTS, acts, carries_secret
from tests.support.fetching import FetchRig
from tests.support.web import Reply, redirect

ACTING = """
/logout /logout.html /accounts/logout/ /users/sign_out /Account/LogOff /logout.php?next=/ /wiki/logout.php?token=a
/index.php?title=Special:UserLogout /wiki/Special:UserLogout /d.php?id=start&do=logout&sectok=1 /?logout
/?task=user.logout /?r=site/logout /ucp.php?mode=delete_cookies /posts/12/delete /blog/12/delete /delete/12
/delete-account /deleteUser?id=3 /unsubscribe?email=a /unsubscribe/8f3a61c2e9b04d77 /orders/12/cancel
/cart?remove_item=3 /?add-to-cart=5 /w?action=rollback /w?action=watch /vote?id=4 /app/logout;v=1
/blog/my-post/delete /users/12/logout /sql/delete?id=3 /functions/12/delete /account/delete
/functions/resize/delete /delete_product.php?id=4 /deleteInvoice.php?id=4 /deleteinvoice.php /konto/ausloggen
/admin/bulk_delete_invoices /invoice-bulk-delete.aspx /RemoveWidget.aspx /user/delete/alice /12/delete /del.php?id=3 /dologout
/index.php?page=logout /index.php?aktion=l%C3%B6schen&nr=3 /?deleteInvoice=4 /?op=doBulkDelete /compte/d%C3%A9connexion
/facturas/7/eliminar /wiki/Spezial:Abmelden /%D0%B2%D1%8B%D0%B9%D1%82%D0%B8 /?q=user/logout /approve_order.html?id=3
/%E3%83%AD%E3%82%B0%E3%82%A2%E3%82%A6%E3%83%88 /bestellung/stornieren?nr=5 /del.php?file=a /logout/all/devices
/index.php?action=delete-selected-items-now /files/delete/report.pdf /admin/remove-user-from-group?id=4
/orders/AB-1234/cancel /w?title=A&action=markpatrolled /delete-all-my-data /posts/4/delete.json /x?do=rm&id=4
"""
PAGES = """
/ /how-to-log-out /blog/logging-out /sql-delete.html /index.php?title=Logout /d.php?id=howto:logout
/search?q=delete /w?action=history /watch?v=12 /cancel /deleted-scenes /api/delete.html /catalog/outdoor /blogout
/list?remove=0 /2020/05/why-we-delete /block/123 /icons/delete.png?t=123 /js/logout-button.js /costa-del-sol?id=3
/wiki/How_to_delete_a_file /delete-files-in-a-shell /destroyers /orders/12/confirmation /?sort=likes
/watch/123 /people/mark-smith/12 /kb/reset-password/123 /shop?color=clear /people?name=Mark /wiki/Git-reset /wiki/Trash
/how-to-delete-your-account /docs/remove-a-user /view?page=Restore+Procedure /view?mode=markdown /api/DeleteRequest.html
"""
# No list of folders can tell these from commands. They are held back, and `report` names them.
PAGES_NAMED_LIKE_COMMANDS = """
/wiki/Logout /wiki/Help:Logout /docs/logout /help/delete-account /delete/overview /repo/tree/src/delete?id=main
/blog/2020/05/logout /docs/api/users/delete /event?reset=1&id=2 /sql/delete /en/sql-reference/delete
/v2/statements/revoke /cli/remove /std/vector/methods/erase /vector/erase /blog/2020/05/reset
"""


@pytest.mark.parametrize("path", ACTING.split())
def test_links_that_act(path):
    assert acts(f"http://a.test{path}")


@pytest.mark.parametrize("path", PAGES.split())
def test_pages_about_acting(path):
    assert not acts(f"http://a.test{path}")


@pytest.mark.parametrize(
    ("path", "has_token"),
    [
        ("/u/8f3a61c2d4e5f6a7/unsubscribe", True),
        ("/unsubscribe/eyJhbGciOiJIUzI1NiJ9.eyJ1IjoxMjN9.c2lnbmF0dXJl", True),
        ("/unsubscribe?u=Zm9v_YmFy-MTIzNDU2Nzg5MA", True),
        ("/unsubscribe?id=3f2504e0-4f89-41d3-9a0c-0305e82c3301", True),
        ("/shop/lock/4006381333931000", False),
        ("/remove-stains-8f3a61c2d4e5", False),
        ("/tree/delete.c?id=da39a3ee5e6b4b0d3255bfef95601890afd80709", False),
    ],
)
def test_what_is_a_token(path, has_token):
    assert carries_secret(f"http://a.test{path}") is has_token


@pytest.mark.slow
async def test_a_stored_page_that_seems_to_act_stays_but_is_not_requested(crawler, site):
    url = site.add_page("/sql/delete", "quince")
    await crawler.crawl(site.add_page("/", links=["/sql/delete"]))
    crawler.settings["fetch.credentials"] = [{"origin": site.origin, "bearer": "secret"}]
    await crawler.recrawl(days=40)
    assert crawler.found("quince") == [url]
    assert site.paths().count("/sql/delete") == 1
    assert [lack["kind"] for lack in crawler.json("report")[0]["problems"]] == ["acts"]


@pytest.mark.parametrize("identity", ["none", "credentials", "cookie"])
async def test_a_link_that_acts_is_followed_only_by_nobody_or_by_choice(crawler, site, identity):
    if identity == "credentials":
        crawler.settings["fetch.credentials"] = [{"origin": site.origin, "bearer": "secret"}]
    headers = {"Set-Cookie": "lang=en"} if identity == "cookie" else {}
    harmless_to_strangers = ["/logout", "/privacy/opt-out", "/konto/ausloggen", "/deleteInvoice.php?id=4"]
    with_tokens = ["/unsubscribe?token=abc", "/unsubscribe/8f3a61c2e9b04d77"]
    links = ["/how-to-log-out", *harmless_to_strangers, *with_tokens]
    await crawler.crawl(site.add_page("/", links=links, headers=headers))
    followed = [] if identity == "credentials" else harmless_to_strangers
    assert set(site.paths()) == {"/", "/how-to-log-out", *followed}
    assert crawler.record(site.url(with_tokens[0])).reason == ACTS
    crawler.settings["sites"] = [{"url": site.url("/unsubscribe"), "follow_actions": True}]
    await crawler.crawl()
    assert set(with_tokens) <= set(site.paths())


async def test_a_page_that_is_named_like_a_command_is_reported_and_can_be_had(crawler, site):
    crawler.settings["fetch.credentials"] = [{"origin": site.origin, "bearer": "secret"}]
    paths = PAGES_NAMED_LIKE_COMMANDS.split()
    for path in paths:
        site.add_page(path, f"manual {path}")
    await crawler.crawl(site.add_page("/", links=paths))
    (lack,) = crawler.json("report")[0]["problems"]
    assert (lack["kind"], lack["count"]) == ("acts", len(paths))
    assert "follow_actions = true" in lack["advice"]
    crawler.settings["sites"] = [{"url": site.url(), "follow_actions": True}]
    await crawler.crawl()
    assert set(paths) <= set(site.paths())


@pytest.mark.slow
def test_no_redirect_leads_a_checker_or_robots_txt_to_act(crawler, site):
    crawler.settings["fetch.credentials"] = [{"origin": site.origin, "bearer": "secret"}]
    site.add("/robots.txt", redirect("/signout", 302))
    site.add("/old", redirect("/account/logout", 302))
    site.add_page("/docs/delete", "about deleting")
    for checker in ("parsechecker", "indexchecker"):
        assert "link that acts" in crawler.cli(checker, site.url("/old"), status=1).stderr
    assert "about deleting" in crawler.cli("parsechecker", site.url("/docs/delete")).stdout
    assert set(site.paths()) == {"/old", "/docs/delete"}


async def test_freegen_lets_a_link_act_once(crawler, site):
    crawler.settings["fetch.credentials"] = [{"origin": site.origin, "bearer": "secret"}]
    url = site.add("/posts/7/delete", Reply("<p>It is deleted."))
    await crawler.crawl(site.add_page("/"))
    crawler.cli("freegen", url)
    await crawler.crawl()
    assert site.paths().count("/posts/7/delete") == 1
    await crawler.recrawl()
    assert site.paths().count("/posts/7/delete") == 1


def test_an_urgent_lease_does_not_act():
    rig = FetchRig()
    site = rig.site()

    async def probe():
        rig.add(site.url("/unsubscribe?token=abc"), site.url("/page"), sort=FIRST)
        await asyncio.sleep(10)

    rig.run(then=probe, seconds=1)
    assert site.paths() == ["/page"]
    assert [outcome.reason for outcome in rig.outcomes()] == [ACTS]
