"""Puts examples/kv_server beside redis-server under redis-benchmark, and prints a table of requests a second.

usage: beside_redis.py KV_SERVER [RUNS]

Each server has one core and the load another. With a file, both sync it before they reply.
"""

import contextlib
import csv
import os
import socket
import statistics
import subprocess
import sys
import tempfile
from collections import defaultdict
from collections.abc import Iterator

SERVER_CPU, LOAD_CPU = map(str, sorted(os.sched_getaffinity(0))[:2])
KV_SERVER = os.path.abspath(sys.argv[1])
RUNS = int(sys.argv[2]) if len(sys.argv) > 2 else 5


def command_of(name: str, port: int, is_durable: bool) -> list[str]:
    if name == "kv_server":
        return [KV_SERVER, "--listen", f"127.0.0.1:{port}", *(["--file", "log"] if is_durable else [])]
    return [name, "--bind", "127.0.0.1", "--port", str(port), "--save", "", "--appendfsync", "always",
            "--appendonly", "yes" if is_durable else "no", "--auto-aof-rewrite-percentage", "0"]


@contextlib.contextmanager
def serving(name: str, is_durable: bool) -> Iterator[int]:
    """Gives the port. The file lies in the build folder, because /tmp may be in memory."""
    with socket.socket() as reserved, tempfile.TemporaryDirectory(dir=os.path.dirname(KV_SERVER)) as folder:
        reserved.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        reserved.bind(("127.0.0.1", 0))
        port = reserved.getsockname()[1]
        with subprocess.Popen(["taskset", "-c", SERVER_CPU, *command_of(name, port, is_durable)], cwd=folder,
                              stdout=subprocess.PIPE, text=True) as server:
            try:
                if not any("listening" in line or "Ready to accept" in line for line in server.stdout or []):
                    sys.exit(f"{name} didn't start")
                yield port
            finally:
                server.kill()


def rate_of(port: int, test: str, pipeline: int, requests: int) -> float:
    printed = subprocess.run(["taskset", "-c", LOAD_CPU, "redis-benchmark", "-h", "127.0.0.1", "-p", str(port), "--csv",
                              "-t", test, "-P", str(pipeline), "-n", str(requests),
                              "-c", "50", "-r", "100000", "-d", "32"],
                             check=True, capture_output=True, text=True).stdout
    return float(next(csv.DictReader(printed.splitlines()))["rps"])


rates: dict[tuple[str, int, bool], dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
for _ in range(RUNS):
    for is_durable in False, True:
        for name in "kv_server", "redis-server":
            with serving(name, is_durable) as port:
                for test in ["SET"] if is_durable else ["SET", "GET"]:
                    for pipeline, requests in (16, 800_000), (1, 100_000):
                        rates[test, pipeline, is_durable][name].append(
                            rate_of(port, test, pipeline, requests // (3 if is_durable else 1)))

print("| command | pipeline | file | `kv_server` | Redis | ratio |\n| --- | --: | --- | --: | --: | --: |")
for (test, pipeline, is_durable), runs in sorted(rates.items()):
    ours, theirs = (statistics.median(each) for each in runs.values())
    print(f"| {test} | {pipeline} | {'synced' if is_durable else 'none'} | {round(ours, -2):,.0f} | "
          f"{round(theirs, -2):,.0f} | {ours / theirs:.2f} |")
