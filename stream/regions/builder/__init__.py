"""Builds the gazetteer and the live page's map from open data. See docs/regions.md."""
