"""The programs that crawlerd is compared with. Each imports only what its own job needs."""
