"""Displacement, alarms and a report from the repeated scans of a ground-based radar. See docs/monitoring.md."""
