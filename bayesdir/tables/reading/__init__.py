"""Files as tables and their metadata."""
