"""The layouts and containers of particular programs."""
