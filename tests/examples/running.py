"""Starts the built examples."""

import contextlib
import os
import socket
import subprocess
from pathlib import Path

EXAMPLES = Path(os.environ["WEFT_BUILD"], "examples")


def run(name, *args):
    return subprocess.run([EXAMPLES / name, *args], capture_output=True, text=True, timeout=120)


@contextlib.contextmanager
def http_server(*args):
    """Gives the process, with its `url` and `port`. It must still be running at the end."""
    command = [EXAMPLES / "http_server", "--listen", "127.0.0.1:0", *args]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            server.url = server.stdout.readline().split()[-1]
            server.port = int(server.url.rstrip("/").rpartition(":")[2])
            yield server
            assert server.poll() is None, f"the server ended with status {server.returncode}"
        finally:
            server.kill()


def connect(server):
    return socket.create_connection(("127.0.0.1", server.port), timeout=120)


def exchange(server, request):
    """Everything that the server says before it closes the connection."""
    with connect(server) as client:
        client.sendall(request)
        return client.makefile("rb").read()
