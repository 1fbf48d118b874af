"""Ways to fetch a URL, robots.txt and the address policy."""
