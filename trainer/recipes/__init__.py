"""Recipes: how each member is trained, and written out as the arrays that its form reads."""
