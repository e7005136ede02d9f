"""Prints and draws the speed-up of some workloads on simulated cores. docs/performance.md describes them."""

import argparse
import os
import statistics
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

WORKLOADS = ["requests", "acceptor", "tree", "threads", "trimmed", "semaphore"]
CORES = [1, 2, 4, 16, 64, 256]
REAL_RUNS = 5

Rates = dict[tuple[str, int], float]


def run(program: Path, *arguments: object) -> str:
    ended = subprocess.run([program, *map(str, arguments)], stdout=subprocess.PIPE, text=True)
    if ended.returncode != 0:
        sys.exit(f"{program.name} {' '.join(map(str, arguments))} failed")
    return ended.stdout


def place_of(program: Path, offset: str) -> str:
    """The line of source at an offset in the program, and those into which it was inlined."""
    frames = run(Path("addr2line"), "--inlines", "--basenames", "--exe", program, offset).splitlines()
    return " < ".join([frame.split()[0] for frame in frames if not frame.startswith("atomic_type.hpp")][:5])


def measured_speed_up(program: Path, workload: str) -> float:
    return statistics.median(float(run(program, workload, 2, 0)) / float(run(program, workload, 1, 0))
                             for _ in range(REAL_RUNS))


def draw(rates: Rates, workloads: list[str], counts: list[int], chart: Path) -> None:
    import matplotlib  # type: ignore[import]
    from matplotlib.figure import Figure  # type: ignore[import]

    figure = Figure(figsize=(6.5, 4.5), layout="constrained")
    panel = figure.subplots()
    panel.plot(counts, counts, color="black", linestyle=":", label="linear")
    for workload, marker in zip(workloads, "osD^vx"):
        panel.plot(counts, [rates[workload, count] / rates[workload, 1] for count in counts], marker=marker,
                   label=workload, alpha=0.85)
    panel.set(xscale="log", yscale="log", xlabel="Simulated cores", ylabel="Rate as a multiple of one core's")
    panel.set_xticks(counts, map(str, counts))
    panel.set_yticks(counts, [f"{count}×" for count in counts])
    panel.minorticks_off()
    panel.grid(color="#e4e4e4")
    panel.legend(loc="upper left")
    # Text stays text, and the same results give the same file.
    matplotlib.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "weft"})
    figure.savefig(chart, metadata={"Date": None})


def core_count(text: str) -> int:
    if not 1 <= int(text) <= 256:
        raise argparse.ArgumentTypeError("expected 1 to 256")
    return int(text)


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev scaling", description=__doc__)
    parser.add_argument("--programs", type=Path, required=True, help=argparse.SUPPRESS)
    parser.add_argument("--chart", type=Path, help="where a run of every workload and core count is drawn")
    parser.add_argument("--workload", choices=WORKLOADS, help="run only this one")
    parser.add_argument("--cores", type=core_count, help="run only on so many cores, and on one")
    parser.add_argument("--seed", type=int, default=1, help="of the library's random choices")
    parser.add_argument("--profile", action="store_true", help="show where the time went on the most cores")
    parser.add_argument("--real", action="store_true", help="also measure two real cores, which must be idle")
    given = parser.parse_args()
    workloads = [given.workload] if given.workload else WORKLOADS
    counts = sorted({1, given.cores, 2 if given.real else 1}) if given.cores else CORES
    simulated = given.programs / "scaling_simulated"

    def simulate(case: tuple[str, int]) -> list[str]:
        profile = ["profile"] if given.profile and case[1] == counts[-1] else []
        return run(simulated, *case, given.seed, *profile).split("\n", 1)

    cases = [(workload, count) for count in reversed(counts) for workload in workloads]
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        outputs = dict(zip(cases, pool.map(simulate, cases)))
    rates = {case: float(output[0]) for case, output in outputs.items()}

    for (workload, count), (_, profile) in outputs.items():
        if profile:
            print(f"## {workload} on {count} cores\n")
            for line in profile.split("\n"):
                text, _, offset = line.partition("@")
                print(text + (offset and place_of(simulated, offset)))
    titles = ["a second on 1 core", *(f"{count} cores" for count in counts[1:]), *["2 real cores"] * given.real]
    print("| workload |", " | ".join(titles), "|\n| --- |" + " --: |" * len(titles))
    for workload in workloads:
        speed_ups = [rates[workload, count] / rates[workload, 1] for count in counts[1:]]
        if given.real:
            speed_ups.append(measured_speed_up(given.programs / "scaling_real", workload))
        cells = [f"{each:.{2 if each < 10 else 1}f}× |" for each in speed_ups]
        print(f"| `{workload}` | {rates[workload, 1]:,.0f} |", *cells)
    if given.chart and not given.workload and not given.cores:
        draw(rates, workloads, counts, given.chart)


if __name__ == "__main__":
    main()
