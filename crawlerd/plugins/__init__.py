"""Loading plugins, and the built-in ones: each kind with its interface."""
