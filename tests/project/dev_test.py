"""How ./dev installs packages, against stand-ins for apt-get, sudo and id."""

import os
import shutil
import subprocess
import tempfile
import unittest
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]


class GoodGuest(unittest.TestCase):
    def demo(self, uid=1000, answer="", system="debian", has_ninja=False, command="demo", **env):
        """Runs `./dev demo` on a machine that lacks ninja and Redis. Returns its stderr, and what it installed."""
        tools = self.tools = Path(self.enterContext(tempfile.TemporaryDirectory()))
        for real in "bash", "dirname", "grep", "chmod", "rm":
            (tools / real).symlink_to(shutil.which(real))
        stand_ins = {"id": f"echo {uid}", "sudo": 'exec "$@"', "update-rc.d": f'echo "$@" >> {tools}/log',
                     "apt-get": f'echo "$@" >> {tools}/log; {tools}/policy 2>/dev/null; echo policy $? >> {tools}/log',
                     "cmake": "echo building >&2; exit 9", **({"ninja": ""} if has_ninja else {})}
        for name, script in stand_ins.items():
            (tools / name).write_text(f"#!/bin/sh\n{script}\n")
            (tools / name).chmod(0o755)
        (tools / "log").touch()
        (tools / "os-release").write_text(f"ID={system}\n")
        env |= {"PATH": str(tools), "CXX": os.environ["CXX"], "OS_RELEASE": f"{tools}/os-release",
                "POLICY_RC_D": f"{tools}/policy"}
        done = subprocess.run([ROOT / "dev", command], env=env, input=answer, capture_output=True, text=True)
        return done.stderr, [line for line in (tools / "log").read_text().splitlines() if "install" in line]

    def assert_installs_only_ninja(self, outcome, asks):
        said, installed = outcome
        self.assertEqual(installed, ["install -qq --yes --no-install-recommends ninja-build"])
        self.assertEqual("[y/N]" in said, asks)
        self.assertIn("building", said)

    def test_it_installs_nothing_when_nothing_is_missing(self):
        self.assertEqual(self.demo(has_ninja=True), ("building\n", []))

    def test_it_asks_a_user_first(self):
        self.assert_installs_only_ninja(self.demo(answer="Yes\n"), asks=True)
        for answer in "n\n", "\n", "":
            said, installed = self.demo(answer=answer)
            self.assertEqual(installed, [])
            self.assertIn("needs: ninja-build", said)

    def test_it_does_not_ask_root_or_ci(self):
        self.assert_installs_only_ninja(self.demo(uid=0), asks=False)
        self.assert_installs_only_ninja(self.demo(system="ubuntu", CI="true"), asks=False)

    def test_a_service_starts_neither_now_nor_at_boot(self):
        self.demo(uid=0, has_ninja=True, command="microbench")
        done = (self.tools / "log").read_text()
        self.assertRegex(done, r"install .* redis-server\npolicy 101\nredis-server disable\n$")
        self.assertFalse((self.tools / "policy").exists())

    def test_elsewhere_it_lists_what_is_missing(self):
        said, installed = self.demo(uid=0, system="fedora")
        self.assertEqual(installed, [])
        self.assertIn("Debian packages: ninja-build\n", said)


unittest.main()
