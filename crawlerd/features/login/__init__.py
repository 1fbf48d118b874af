"""Sessions behind a login: signing in, noticing that a session has ended, and signing in again."""
