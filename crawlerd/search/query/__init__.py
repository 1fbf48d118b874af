"""Search: the query language, ranking, spelling and snippets. `pipeline.py` has the steps in order."""
