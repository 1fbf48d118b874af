"""Telling a site's outage from the removal of its pages. A site is one origin.

When a page in search is missing, redirects or keeps little of its text, that answer is held: the stored page stays.
A random sample of the site's pages is then fetched. A page whose text is now at another URL is not lost. If most are
lost, and what took their place is empty or alike, the site is in an outage, and is sampled again at doubling
intervals. Otherwise the held URLs are fetched again, and this time their answers take effect.

A held answer itself never takes effect. So a crash, or an outage that ends during the sample, can remove no page.
"""
