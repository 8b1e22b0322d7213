"""The error for a cause that the user can mend."""


class MoodwireError(Exception):
    """Says what was wrong, where, and what to do next. Commands print it without a traceback."""
