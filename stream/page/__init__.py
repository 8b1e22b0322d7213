"""The live page: static files, and the read-only JSON that they draw."""

from moodwire.stream.page.handlers import routes

__all__ = ["routes"]
