"""A sanitizer says nothing of a correct program on weft, and still reports the faults of a wrong one."""

import os
import subprocess
import unittest
from pathlib import Path

PROGRAM = Path(os.environ["WEFT_BUILD"], "tests", "planted")
ADDRESS = {"use-after-free": r"heap-use-after-free.*planted_increment.*freed by.*use_after_free",
           "use-after-return": r"stack-use-after-return.*planted_increment",
           "leak": r"detected memory leaks.*planted_leak"}
THREAD = {"race": r"data race.*planted_increment.*Previous.*planted_increment"}


def run(fault, workers):
    env = os.environ | {"WEFT_WORKERS": workers, "ASAN_OPTIONS": "detect_stack_use_after_return=1"}
    return subprocess.run([PROGRAM, fault], env=env, capture_output=True, text=True)


class Sanitizers(unittest.TestCase):
    def test_a_correct_program_is_clean(self):
        for workers in "1", "2", "8":
            done = run("none", workers)
            self.assertEqual((done.returncode, done.stdout, done.stderr), (0, "50 lines\n", ""))

    def test_a_planted_fault_is_reported(self):
        for fault, report in (THREAD if "-fsanitize=thread" in os.environ["CXXFLAGS"] else ADDRESS).items():
            with self.subTest(fault):
                done = run(fault, "2")
                self.assertNotEqual(done.returncode, 0)
                self.assertRegex(done.stderr, "(?s)" + report)


unittest.main()
