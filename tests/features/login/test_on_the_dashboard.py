import asyncio

from tests.support.browsing import ask
from tests.support.harness import eventually


async def test_a_host_that_waits_after_a_failed_login_is_failing(crawler, app):
    crawler.settings["fetch.credentials"] = app.credentials(password="wrong")
    crawler.settings |= {"web.listen": "127.0.0.1:0", "web.public": True}
    async with crawler.running(app.url()) as daemon:
        await eventually(lambda: daemon.quick_status()["stalled"] and "logins" in daemon.quick_status())
        page = await ask(daemon, "dashboard")
        tries = len(app.posted)
        await asyncio.to_thread(crawler.cli, *page.texts("//*[@class='command']")[0].split()[1:], plain=True)
        await eventually(lambda: len(app.posted) > tries)
    assert page.texts("//*[@id='state']") == ["stalled"]
    assert "Cannot sign in" in page.texts("//*[@id='failing']")[0]
