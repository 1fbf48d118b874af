"""Hypothesis strategies for the parsers that are written here."""

from hypothesis import strategies as st


def pieces(*tokens):
    return st.lists(st.sampled_from(tokens) | st.text(max_size=3), max_size=14).map("".join)
