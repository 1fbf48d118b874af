"""Converting Apache Nutch's configuration to crawlerd's settings."""
