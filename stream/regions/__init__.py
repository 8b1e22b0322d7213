"""Finds the country and state of a post, offline."""

from moodwire.stream.regions.locator import Locator

__all__ = ["Locator"]
