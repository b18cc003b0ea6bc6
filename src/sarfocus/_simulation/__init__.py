"""Echoes of known scenes."""
