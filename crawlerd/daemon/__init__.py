"""The stages wired into a service, and the ways to talk to it."""
