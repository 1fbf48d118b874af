"""The followers that keep the linkdb and LinkRank in step with the feed."""
