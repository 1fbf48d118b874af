"""Telling a site's outage from the removal of its pages. `monitor.py` explains how."""
