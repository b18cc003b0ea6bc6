"""TOML descriptions of recordings, scenes and sites, and the navigation that they name."""
