"""Exact totals in Redis: by minute, hour and day, and by region, language and watch."""
