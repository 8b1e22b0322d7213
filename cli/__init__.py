"""The `moodwire` command."""
