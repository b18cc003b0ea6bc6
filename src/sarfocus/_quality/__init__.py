"""Measurements and pictures of focused images."""
