"""Traps: the parts of a site that make URLs without end, or show the same pages in many ways.

URLs that look alike form a pattern, and each pattern has a budget of requests. A useful page, which is one that
may be indexed and says something new, fills the budget again. Once half of it is spent, the pattern's URLs are held
back. The other half goes to random samples of those, when their host has nothing else to fetch. After that, a few
more samples are taken each `schedule.min_interval_s`, for ever.
"""
