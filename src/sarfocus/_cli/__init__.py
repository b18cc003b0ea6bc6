"""The `sarfocus` command."""
