"""Urns, restaurants and random measures."""
