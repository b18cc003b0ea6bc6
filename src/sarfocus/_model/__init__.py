"""Frozen values that describe a radar, its echoes and its images. Each is checked once, when it is made."""
