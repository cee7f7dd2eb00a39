"""The measurements behind reports/applications.md and reports/skin.md."""
