import pytest

from tests.support.login_site import serving_login_site


@pytest.fixture
def app(crawler):
    with serving_login_site() as app:
        crawler.settings["fetch.credentials"] = app.credentials()
        yield app
