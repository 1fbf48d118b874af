"""`crawlerd mcp`: a crawl as read-only tools for an assistant. Only this package imports the extra `mcp`."""
