"""The build of the starter bundle from public data."""
