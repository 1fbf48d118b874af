"""The way over from Apache Nutch: its configuration as our settings."""
