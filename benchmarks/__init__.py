"""Timings, with their floors and baselines from the same run. Each module that has a `run` is one benchmark."""
