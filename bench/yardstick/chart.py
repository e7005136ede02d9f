"""Draws the results of compare.py: each peer's figure as a multiple of weft's.

usage: chart.py RESULTS.json CHART.svg
"""

import json
import sys
from pathlib import Path

import matplotlib  # type: ignore[import]
from matplotlib.figure import Figure  # type: ignore[import]

PEERS = {"go": ("Go", "o", "#0072b2"), "tokio": ("Tokio", "s", "#d55e00"),
         "boost_fiber": ("Boost.Fiber", "D", "#009e73")}
TICKS = [0.1, 1, 10, 100, 1000, 10000]


def main() -> None:
    results, chart = map(Path, sys.argv[1:])
    rows = [row for row in json.loads(results.read_text()) if row["medians"].get("subject")]
    workloads = list(dict.fromkeys(row["workload"] for row in rows))
    counts = sorted({row["workers"] for row in rows})
    figure = Figure(figsize=(1.5 + 4 * len(counts), 1.4 + 0.25 * len(workloads)), layout="constrained")
    panels = figure.subplots(1, len(counts), sharex=True, sharey=True, squeeze=False)[0]
    for workers, panel in zip(counts, panels):
        panel.axvline(1, color="black", label="weft")
        for peer, (label, marker, colour) in PEERS.items():
            shown = [row for row in rows if row["workers"] == workers and peer in row["medians"]]
            panel.plot([row["medians"][peer] / row["medians"]["subject"] for row in shown],
                       [workloads.index(row["workload"]) for row in shown],
                       marker, color=colour, label=label, alpha=0.85)
        panel.set(xscale="log", ylim=(len(workloads) - 0.5, -0.5), title=f"{workers} worker{'s' * (workers != 1)}")
        panel.set_xticks(TICKS, [f"{tick:g}×" for tick in TICKS])
        panel.set_yticks(range(len(workloads)), workloads)
        panel.minorticks_off()
        panel.grid(color="#e4e4e4")
    panels[0].legend(loc="upper right")
    figure.supxlabel("A peer's time or memory as a multiple of weft's. Right of the line, weft is better.", fontsize=10)
    # Text stays text, and the same results give the same file.
    matplotlib.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "weft"})
    figure.savefig(chart, metadata={"Date": None})


if __name__ == "__main__":
    main()
