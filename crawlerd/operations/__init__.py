"""What a command, the control socket or the Python API can ask of a crawl."""
