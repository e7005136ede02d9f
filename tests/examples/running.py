"""Starts the built examples."""

import contextlib
import http.client
import os
import re
import signal
import socket
import subprocess
import time
from pathlib import Path

EXAMPLES = Path(os.environ["WEFT_BUILD"], "examples")
SANITIZED = "-fsanitize" in os.environ["CXXFLAGS"]
EMULATED = "QEMU_LD_PREFIX" in os.environ


def run(name, *args, **env):
    return subprocess.run([EXAMPLES / name, *args], capture_output=True, text=True, timeout=120, env=os.environ | env)


@contextlib.contextmanager
def serving(name, *args, descriptors=None, **how):
    """Gives the process, with its `url` and `port`. Unless the test ends it, it must still be running at the end."""
    command = [EXAMPLES / name, "--listen", "127.0.0.1:0", *args]
    if descriptors:
        command = ["env", "WEFT_WORKERS=2", "prlimit", f"--nofile={descriptors}", *command]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, **how) as server:
        try:
            server.url = server.stdout.readline().split()[-1]
            server.port = int(server.url.rstrip("/").rpartition(":")[2])
            yield server
            assert server.returncode is not None or server.poll() is None, f"it ended with {server.returncode}"
        finally:
            server.kill()
            print(server.stderr.read(), end="")


def http_server(*args):
    return serving("http_server", *args)


def begin_drain(server, how=signal.SIGTERM):
    """Returns once the server has closed its listener."""
    server.send_signal(how)
    line = server.stderr.readline()
    assert line == "draining\n", line


def peak_memory_kib(server):
    return int(re.search(r"VmHWM:\s+(\d+)", Path(f"/proc/{server.pid}/status").read_text())[1])


def await_quiet_connections(port, count, connection=http.client.HTTPConnection, **how):
    """Returns the server's metrics once so many have been set aside."""
    while True:
        with contextlib.closing(connection("127.0.0.1", port, **how)) as client:
            client.request("GET", "/metrics")
            metrics = client.getresponse().read().decode()
        if f"\nweft_dormant_jobs {count}\n" in metrics:
            return metrics
        time.sleep(0.1)


def connect(server):
    return socket.create_connection(("127.0.0.1", server.port), timeout=120)


def exchange(server, request):
    """Everything that the server says before it closes the connection."""
    with connect(server) as client:
        client.sendall(request)
        return client.makefile("rb").read()
