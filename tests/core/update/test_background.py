def test_pages_scheduled_by_a_clock_that_was_far_ahead_fall_due(sim):
    sim.open().add_page("a")
    sim.inject("a")
    sim.recrawl(days=4000)
    sim.time_s -= 4000 * 86_400
    assert len(sim.open().crawl()) == 1
