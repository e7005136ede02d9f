"""wrk holds 10,000 connections to http_server. WEFT_SOAK_SECONDS makes the run longer."""

import os
import re
import resource
import subprocess
import time
import unittest
from pathlib import Path

from running import exchange, http_server


def usage(server):
    resident = int(re.search(r"VmRSS:\s+(\d+)", Path(f"/proc/{server.pid}/status").read_text())[1])
    return len(os.listdir(f"/proc/{server.pid}/fd")), resident


class Soak(unittest.TestCase):
    def test_no_socket_fails_and_descriptors_and_memory_come_back(self):
        limit = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
        connections = min(10_000, limit - 200)
        resource.setrlimit(resource.RLIMIT_NOFILE, (min(1024, limit), limit))
        with http_server() as server:
            resource.setrlimit(resource.RLIMIT_NOFILE, (limit, limit))
            idle_descriptors, idle_memory = usage(server)
            seconds = os.environ.get("WEFT_SOAK_SECONDS", "5")
            command = ["wrk", "-t2", f"-c{connections}", f"-d{seconds}s", "--timeout", "60s", server.url]
            peak_descriptors = peak_memory = 0
            with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as wrk:
                while wrk.poll() is None:
                    peak_descriptors, peak_memory = map(max, usage(server), (peak_descriptors, peak_memory))
                    time.sleep(0.5)
                report = wrk.stdout.read()
            print(report, f"at the peak: {peak_descriptors} descriptors, {peak_memory} KiB")
            self.assertRegex(report, r"[1-9]\d* requests in")
            self.assertNotRegex(report, "Socket errors|Non-2xx")
            self.assertGreater(peak_descriptors, min(connections, 1024))

            give_up = time.monotonic() + 60
            while (now := usage(server)) and (now[0] > idle_descriptors or now[1] > idle_memory + peak_memory / 4):
                self.assertLess(time.monotonic(), give_up, now)
                time.sleep(0.1)
            print(f"afterwards: {now[0]} descriptors, {now[1]} KiB")
            self.assertIn(b"200 OK", exchange(server, b"GET / HTTP/1.0\r\n\r\n"))


unittest.main()
