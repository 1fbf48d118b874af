"""Giving memory back to the system."""

import ctypes


def return_free_memory() -> None:
    """Left to itself, glibc keeps much of what has been freed. Other C libraries have no such function, and no need."""
    if malloc_trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
        malloc_trim(0)
