"""Findings in plain sentences, and the HTML report that opens with them."""
