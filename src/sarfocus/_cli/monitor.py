"""`sarfocus monitor`."""

import math
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from sarfocus._cli.results import check_folder, counted, shown

if TYPE_CHECKING:
    from sarfocus._monitoring.monitor import Monitor


def monitor(
    site: Annotated[Path, Argument(metavar="SITE.toml", help="The radar, a pattern for its scans, and [monitor].")],
    output: Annotated[Path, Option("--output", "-o", metavar="FOLDER", help="The results. A later run goes on here.")],
    watch: Annotated[bool, Option("--watch", help="Keep taking scans as they arrive.")] = False,
    devices: Annotated[str, Option(metavar="LIST", help="As for focus.")] = "auto",
) -> None:
    """Follow displacement through a ground-based radar's scans.

    Writes each named point's history and a report, and raises the site's alarms.
    """
    from sarfocus._formats.descriptions.site import read_site
    from sarfocus._monitoring.journal import claimed
    from sarfocus._monitoring.monitor import Monitor

    described = read_site(site)
    check_folder(output)
    with claimed(output):
        running = Monitor(described, output, devices)
        if watch:
            running.watch()
        running.catch_up()
    _summarise(running)


def _summarise(running: "Monitor") -> None:
    from sarfocus._monitoring.tables import velocity_window_s

    series = running.state.series
    assert series is not None
    tracker = series.tracker
    aside = f", {len(running.state.ledger.aside)} set aside" if running.state.ledger.aside else ""
    scans, stable = counted(tracker.scans, "scan"), counted(len(tracker.stable), "stable point")
    print(f"{shown(running.folder / 'report.html')}: {scans}{aside}, {stable}")
    history = tracker.named.history
    velocities = history.velocity_mm_per_h(velocity_window_s(running.site))
    for name, moved_mm, velocity in zip(tracker.names, history.displacement_mm[-1], velocities, strict=True):
        figures = f"{moved_mm:z8.2f} mm {velocity:z8.2f} mm/h" if math.isfinite(velocity) else "not measured"
        print(f"  {name:<{max(map(len, tracker.names))}} {figures}")
    for each in series.conditions:
        print(f"{each.event.level.capitalize()}: {each.event.message}")
