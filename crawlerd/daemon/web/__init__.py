"""The read-only web page on `web.listen`."""
