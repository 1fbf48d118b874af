"""The service around an engine: its states, the control socket, systemd and the web page."""
