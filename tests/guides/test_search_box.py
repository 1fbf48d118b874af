import re
import shutil

import pytest

from tests.support.browsing import browser_tab, with_browser
from tests.support.guides import GUIDES, Guide
from tests.support.servers import free_port
from tests.support.web import Reply

NGINX = shutil.which("nginx") or shutil.which("/usr/sbin/nginx")
NGINX_CONF = """
daemon off; master_process off; pid nginx.pid; events {}
http {
    access_log off;
    client_body_temp_path t; proxy_temp_path t; fastcgi_temp_path t; uwsgi_temp_path t; scgi_temp_path t;
    server { listen %s; include search.conf; }
}
"""


@pytest.mark.skipif(not (NGINX and shutil.which("curl")), reason="needs nginx and curl")
@with_browser
async def test_a_search_box_for_my_site(web, tmp_path):
    from playwright.async_api import expect

    docs = web.site()
    proxy = f"127.0.0.1:{free_port()}"
    blocks = dict(re.findall(r"(?ms)^```(html|css)\n(.*?)^```", (GUIDES / "search-box.md").read_text()))
    tags = blocks["html"].replace("https://search.example.org", f"http://{proxy}")
    head = f"<!doctype html><style>{blocks['css']} p {{ height: 150vh }}</style>"
    docs.add("/", Reply(f"{head}<title>Manual</title>{tags}<p>Welcome. <a href=/pump>Next</a>"))
    sections = (
        "<h1>The pump</h1><h2 id=setup>Setup</h2><p>Install it on level ground."
        "<h2 id=care>Care</h2><p>Grease the impeller each spring."
    )
    docs.add("/pump", Reply(f"{head}<title>The pump</title>{tags}<main>{sections}</main>"))
    places = {"https://docs.example.org": docs.origin, "127.0.0.1:8081": f"127.0.22.1:{free_port()}"}

    with Guide("search-box.md", tmp_path, places) as guide:
        assert docs.url("/pump") in guide.run("Crawl and serve")
        guide.run("Put it behind your proxy")
        (tmp_path / "nginx.conf").write_text(NGINX_CONF % proxy)
        guide.shell(f'{NGINX} -p "$PWD" -c nginx.conf -e stderr &')
        guide.shell(f"curl -sf --retry 30 --retry-connrefused --retry-delay 1 http://{proxy}/find/")

        async with browser_tab() as tab:
            await tab.goto(docs.url())
            await tab.get_by_role("combobox").press_sequentially("impeller")
            await expect(tab.locator("crawlerd-search .title")).to_have_css("color", "rgb(0, 128, 128)")
            await tab.get_by_role("option", name="Care").click()
            await expect(tab).to_have_url(docs.url("/pump#care"))
            await expect(tab.locator("#care")).to_be_in_viewport()

            # The search page works under the sub-path too, and leads to nothing of the operator's.
            await tab.goto(f"http://{proxy}/find/?q=impeller")
            await expect(tab.locator(".hits h2 a")).to_have_attribute("href", docs.url("/pump#care"))
            await expect(tab.locator(".headings")).to_have_text("The pump › Care")
            await expect(tab.get_by_role("link", name=re.compile("Details|Dashboard"))).to_have_count(0)
        guide.shell("crawlerd stop")
