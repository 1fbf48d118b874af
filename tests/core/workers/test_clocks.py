import pytest


@pytest.mark.parametrize(
    ("first", "second", "is_change"),
    [
        pytest.param("08:00:00Z", "09:20:05Z", False, id="utc"),
        pytest.param("1:30:01 pm", "2:50:04 pm", False, id="another-zone-and-12-hours"),
        pytest.param("08:00:00 and 5 euros", "09:20:05 and 6 euros", True, id="beside-an-edit"),
        pytest.param("08:00:00", "10:20:05", True, id="not-by-the-time-between"),
        pytest.param("08:07:00", "09:27:05", True, id="not-the-time-of-the-fetch"),
        pytest.param("08:00", "09:20", True, id="without-seconds"),
    ],
)
def test_a_clock_that_shows_the_time_of_the_fetch_is_no_change(sim, first, second, is_change):
    sim.open()  # Its time is 08:00:00 UTC.
    sim.add_page("a", f"It is <b>{first}</b> now.")
    sim.inject("a")
    sim.crawl()
    sim.time_s += 80 * 60 + 5
    sim.add_page("a", f"It is <b>{second}</b> now.")
    sim.visit("a")
    assert sim.datum("a").last_change.kind == ("changed" if is_change else "added")
