"""The equations. Each algorithm describes its work as data, and knows nothing of devices, blocks or files."""
