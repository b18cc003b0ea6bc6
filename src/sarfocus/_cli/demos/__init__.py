"""The demos, one module each."""
