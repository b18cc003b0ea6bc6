"""Running either kind of work on several machines."""
