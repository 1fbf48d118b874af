"""What each shape of URL yields: the counts, the verdicts that follow, and the release of what was held."""
