"""The README's first program, built outside the checkout as the README says."""

import os
import re
import shlex
import socket
import subprocess
import tempfile
import time
import unittest
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
README = (ROOT / "README.md").read_text()


def block(language, page=README):
    return re.search(f"```{language}\n(.*?)```", page, re.S)[1]


class Package(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory(prefix="weft user ")))
        # Bound but not listening, it keeps the port from others and lets the program have it.
        reserved = self.enterContext(socket.socket())
        reserved.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        reserved.bind(("127.0.0.1", 0))
        self.port = reserved.getsockname()[1]
        (self.folder / "server.cpp").write_text(block("cpp").replace(":7000", f":{self.port}"))

    def cmake(self, *args):
        subprocess.run(["cmake", *args], cwd=self.folder, check=True)

    def test_it_is_found_after_an_install_and_echoes(self):
        self.cmake("--install", os.environ["WEFT_BUILD"], "--prefix", self.folder / "prefix")
        (self.folder / "CMakeLists.txt").write_text(block("cmake"))
        self.cmake("-GNinja", "-Bout", f"-DCMAKE_PREFIX_PATH={self.folder}/prefix",
                   "-DCMAKE_CXX_FLAGS=-Wall -Wextra -Werror")
        self.cmake("--build", "out")
        server = self.enterContext(subprocess.Popen([self.folder / "out/server"]))
        self.addCleanup(server.kill)
        while (client := self.enterContext(socket.socket())).connect_ex(("127.0.0.1", self.port)):
            self.assertIsNone(server.poll())
            time.sleep(0.02)
        client.sendall(b"there and back")
        client.shutdown(socket.SHUT_WR)
        self.assertEqual(client.makefile("rb").read(), b"there and back")

    def test_an_installed_hook_and_libtask_work_the_latter_in_a_project_of_c_alone(self):
        self.cmake("--install", os.environ["WEFT_BUILD"], "--prefix", self.folder / "prefix")
        (self.folder / "tasks.c").write_text(block("c", (ROOT / "docs/libtask.md").read_text()))
        (self.folder / "CMakeLists.txt").write_text("""
            cmake_minimum_required(VERSION 3.22)
            project(tasks C)
            find_package(weft REQUIRED)
            add_executable(tasks tasks.c)
            target_link_libraries(tasks PRIVATE weft::libtask weft::hook)""")
        self.cmake("-GNinja", "-Bout", f"-DCMAKE_PREFIX_PATH={self.folder}/prefix",
                   "-DCMAKE_C_FLAGS=-Wall -Wextra -Werror")
        self.cmake("--build", "out")
        self.assertEqual(subprocess.check_output([self.folder / "out/tasks"]), b"1\n4\n9\n")
        self.assertIn(b" T usleep\n", subprocess.check_output(["nm", "--dynamic", self.folder / "out/tasks"]))

    def compile(self, compiler, source, package, *flags):
        """With the flags that pkg-config gives."""
        prefix = self.enterContext(tempfile.TemporaryDirectory())
        self.cmake("--install", os.environ["WEFT_BUILD"], "--prefix", prefix)
        [found] = Path(prefix).glob("**/pkgconfig")
        given = subprocess.check_output(["pkg-config", "--cflags", "--libs", package], text=True,
                                        env=os.environ | {"PKG_CONFIG_PATH": str(found)})
        return subprocess.run([compiler, source, *flags, *shlex.split(given), f"-Wl,-rpath,{found.parent}"],
                              cwd=self.folder, capture_output=True, text=True)

    def test_a_c_compiler_links_libtask_by_pkg_config(self):
        (self.folder / "tasks.c").write_text(block("c", (ROOT / "docs/libtask.md").read_text()))
        self.assertEqual(self.compile("gcc", "tasks.c", "weft-libtask").stderr, "")
        self.assertEqual(subprocess.check_output([self.folder / "a.out"]), b"1\n4\n9\n")

    def test_a_program_with_asan_is_told_that_weft_lacks_it(self):
        (self.folder / "run.cpp").write_text("#include <weft/runtime.hpp>\nint main() { weft::run([] {}); }")
        self.assertEqual(self.compile("g++", "run.cpp", "weft", "-std=c++20", "-fsanitize=address").returncode, 0)
        said = subprocess.run([self.folder / "a.out"], capture_output=True, text=True).stderr
        self.assertIn("built with -fsanitize=address and weft was not", said)

    def test_a_compiler_that_is_too_old_gets_one_error_from_each_header(self):
        folders = [f"-I{each}" for each in ROOT.glob("*/include")]
        as_gcc_11 = "-E", "-std=c++20", "-U__GNUC__", "-D__GNUC__=11"
        for header in "weft", "runtime", "channel", "mutex", "tcp", "tls", "task_group", "generator":
            for flags in ["-fsyntax-only", "-std=c++17"], as_gcc_11:
                said = subprocess.run(["g++", *flags, *folders, "-w", "-xc++", "-"], text=True,
                                      input=f"#include <weft/{header}.hpp>", capture_output=True).stderr
                self.assertRegex(" ".join(re.findall("error: .*", said)),
                                 r"^error: #error .weft needs g\+\+ 12[^:]* error: weft needs a newer compiler[^#]*$")

    def test_a_select_handler_that_does_not_fit_gets_one_error(self):
        (self.folder / "wrong.cpp").write_text("""#include <weft/select.hpp>
            bool wait(weft::channel<int> line) { return !weft::select(weft::on_recv(line, [](int) {})); }""")
        said = self.compile(os.environ["CXX"], "wrong.cpp", "weft", "-std=c++20", "-c").stderr
        [error] = re.findall("error: .*", said)
        self.assertIn("on_recv's takes a result<T>", error)


unittest.main()
