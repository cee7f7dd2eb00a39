"""Choosing, comparing and checking fits."""
