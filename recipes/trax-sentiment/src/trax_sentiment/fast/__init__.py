"""Quicker ways to the same numbers. You need not read them to understand or edit the recipe."""
