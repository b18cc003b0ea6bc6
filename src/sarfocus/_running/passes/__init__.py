"""The ways of running passes over lines."""
