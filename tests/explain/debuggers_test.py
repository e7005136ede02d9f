"""gdb with the installed extension, and valgrind."""

import os
import resource
import signal
import subprocess
import tempfile
import unittest
from pathlib import Path

from troubled import PROGRAM, read_through, started

PATTERN = Path("/proc/sys/kernel/core_pattern").read_text()
MOST = resource.getrlimit(resource.RLIMIT_CORE)[1]
CLERK = r"(?s)\n#0 .*await_order .*troubled.cpp:\d+\n#\d+ .*take_order .*\n#\d+ [^\n]*fiber_main [^\n]*\nend"


class Debuggers(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def gdb(self, *commands, core=()):
        subprocess.run(["cmake", "--install", os.environ["WEFT_BUILD"], "--prefix", self.folder / "prefix",
                        "--component", "gdb"], check=True, capture_output=True)
        commands = f"source {self.folder}/prefix/share/weft/weft-gdb.py", *commands
        arguments = [word for command in commands for word in ("-ex", command)]
        command = ["gdb", "-batch", "-nx", "-iex", "set debuginfod enabled off", *arguments, PROGRAM, *core]
        return subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, encoding="utf-8", timeout=200,
                              env=os.environ | {"WEFT_WORKERS": "1"}).stdout

    @unittest.skipIf(PATTERN[0] in "|/@" or MOST == 0, "this system sends core files elsewhere")
    def test_gdb_shows_parked_and_running_fibers_from_the_kernels_core_file(self):
        def allow_core():
            resource.setrlimit(resource.RLIMIT_CORE, (MOST, MOST))

        with started("stuck", cwd=self.folder, preexec_fn=allow_core, WEFT_WORKERS="1") as child:
            read_through(child.stdout, "crunching")
            child.send_signal(signal.SIGABRT)
            child.wait()
        shown = self.gdb("info fibers", "fiber 1 bt", "echo end\\n", "fiber 3 bt", "echo end\\n", "fiber 99 bt",
                         "fiber x", "bt", core=list(self.folder.iterdir()))
        self.assertRegex(shown, r'\n +1 "clerk" +parked in channel receive \(0x\w+\)\n'
                                r' +2 "say \\x22hi\\x22\\x0aweft: forged \\xff\\xc3 \\xc3\\xa9" +parked in sleep\n'
                                r' +3 "hog" +running on thread \d+\n')
        self.assertRegex(shown, CLERK)
        self.assertRegex(shown, r"(?s)\nend\n.*crunch .*fiber_main [^\n]*\nend\n")
        self.assertRegex(shown, r"(?s)\nthere is no fiber 99.*\nusage: .* main \(")
        self.assertNotRegex(shown, r"\?\?|corrupt|Python Exception")

    def test_gdb_shows_a_live_process_and_leaves_it_as_it_was(self):
        shown = self.gdb("set breakpoint pending on", "break write_to_stderr", "run channel", "fiber 1 bt",
                         "echo end\\n", "delete", "continue")
        self.assertRegex(shown, CLERK)
        self.assertRegex(shown, r'(?s)\nend\n.*"clerk": parked in channel receive.*SIGABRT')

    @unittest.skipIf("clang" in os.environ["CXX"], "valgrind 3.19 can't read clang's DWARF 5")
    def test_valgrind_ends_at_the_entry_and_finds_nothing_else(self):
        def valgrind(scene):
            command = ["valgrind", "-q", PROGRAM, scene]
            return subprocess.run(command, capture_output=True, text=True, timeout=200).stderr

        self.assertRegex(valgrind("bad-read"),
                         r"(?s)Invalid read[^\n]*\n[^\n]*read_freed_memory.*?fiber_main[^\n]*\n=+\d+=+ +Address")
        self.assertNotRegex(valgrind("exchange"), "(?m)^==")


unittest.main()
