"""Runs the cases of cases.c, with weft::hook linked and without."""

import os
import signal
import subprocess
import unittest
from pathlib import Path

TESTS = Path(os.environ["WEFT_BUILD"], "tests")


def run(*case, program="libtask_cases"):
    environment = os.environ | {"WEFT_WORKERS": "8"}
    return subprocess.run([TESTS / program, *case], capture_output=True, text=True, timeout=120, env=environment)


class Libtask(unittest.TestCase):
    def test_each_case_that_checks_itself(self):
        cases = run().stdout.split()
        self.assertGreater(len(cases), 10)
        for program in "libtask_cases", "libtask_cases_hooked":
            for case in cases:
                with self.subTest(case, program=program):
                    done = run(case, program=program)
                    self.assertEqual((done.stderr, done.stdout, done.returncode), ("", "returned\n", 0))

    def test_the_process_exits_with_the_latest_status_when_only_system_tasks_remain(self):
        for case, status in ("exit_7_last", 7), ("return_last", 0), ("exit_all_5", 5):
            done = run(case)
            self.assertEqual((done.stderr, done.stdout, done.returncode), ("", "", status))

    def test_netdial_never_connects_to_itself(self):
        setup = "ip link set lo up && echo 50000 50001 > /proc/sys/net/ipv4/ip_local_port_range"
        apart = ["unshare", "--map-root-user", "--net", "sh", "-c"]
        if subprocess.run([*apart, setup], capture_output=True).returncode != 0:
            self.skipTest("it needs a network namespace, and ip")
        command = [*apart, f'{setup} && exec "$0" dial_a_stopped_server', TESTS / "libtask_cases"]
        done = subprocess.run(command, capture_output=True, text=True, timeout=120)
        self.assertEqual((done.stderr, done.stdout), ("", "returned\n"))

    def test_it_says_how_many_are_stalled(self):
        done = run("stall")
        self.assertEqual(done.returncode, 1)
        self.assertIn("2 tasks are stalled", done.stderr)

    def test_needstack_and_misuse_abort_with_a_message(self):
        for case, said in ("overflow", "task 2: it needs 99999 bytes"), ("unlock_free", "qunlock of a lock"):
            done = run(case)
            self.assertEqual(done.returncode, -signal.SIGABRT)
            self.assertIn(said, done.stderr)
        self.assertIn("fits\n", run("overflow").stdout)

    def test_sigquit_lists_the_tasks_even_while_one_spins(self):
        command = [TESTS / "libtask_cases", "spin"]
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
            try:
                self.assertEqual(process.stdout.readline(), "spinning\n")
                for _ in range(2):
                    process.send_signal(signal.SIGQUIT)
                    listing = [process.stderr.readline().split() for _ in range(3)]
                    self.assertEqual(listing[1:], [["1", "spin?ner", "round", "3", "(running)"],
                                                   ["2", "(in", "tasksleep)"]])
            finally:
                process.kill()


unittest.main()
