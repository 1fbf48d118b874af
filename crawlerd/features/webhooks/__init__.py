"""Telling the operator's own servers of each change to a page, by Standard Webhooks 1.0.

The outbox follows the change feed, and stores a small row for each event that a webhook is owed. It never waits for
a receiver, so the feed is trimmed as usual. A sender takes each URL's oldest row, makes its diff from the page's history,
and posts it. The row is deleted only once the receiver has accepted it.
"""
