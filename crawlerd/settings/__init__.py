"""The schema of the settings, their file, and their secrets."""
