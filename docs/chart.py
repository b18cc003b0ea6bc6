"""Draws performance.png from the table of times over targets in performance.md."""

import re
from pathlib import Path

from matplotlib.figure import Figure

page = Path(__file__).with_name("performance.md")
table = page.read_text(encoding="utf-8").partition("| case | time over the target |")[2].partition("\n\n")[0]
names, ratios = zip(
    *((name, float(ratio)) for name, ratio in re.findall(r"\| (.+) \| ([\d.]+) \|", table)), strict=True
)

figure = Figure(figsize=(8, 7.2), dpi=110, layout="constrained")
axes = figure.add_subplot()
axes.barh(names, ratios, color=["tab:orange" if ratio > 1 else "tab:blue" for ratio in ratios])
axes.axvline(1, color="black", linewidth=1)
axes.invert_yaxis()
axes.set_xlabel("time over the target. Past the line is a miss")
figure.savefig(page.with_suffix(".png"))
