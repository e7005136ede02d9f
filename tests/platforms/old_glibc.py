"""Builds the core against an old glibc, with a g++ that has no libbacktrace, and runs a program on it.

usage: old_glibc.py PREFIX FOLDER
"""

import os
import re
import subprocess
import sys

prefix, folder = sys.argv[1:]
subprocess.run(["cmake", "-GNinja", "-B", folder, f"-DCMAKE_PREFIX_PATH={prefix}", "-DWEFT_BUILD_TESTS=OFF",
                "-DWEFT_BUILD_BENCH=OFF", "-DWEFT_BUILD_EXAMPLES=OFF", "-DWEFT_WERROR=ON"], check=True)
subprocess.run(["cmake", "--build", folder, "--target", "weft"], check=True)
program = f"{folder}/ending"
subprocess.run([os.environ["CXX"], "-std=c++20", "tests/runtime/programs/ending.cpp", "-o", program, "-pthread",
                *(f"-I{each}/include" for each in ("runtime", "sync", "io", folder)), f"{folder}/libweft.a",
                f"-L{prefix}/lib", f"-Wl,-rpath,{prefix}/lib", "-lboost_context", "-ldl"], check=True)
versions = re.findall(r"GLIBC_2\.(\d+)", subprocess.check_output(["objdump", "-T", program], text=True))
assert max(map(int, versions)) <= 28, versions
for way in "return", "blocking", "fork":
    assert subprocess.run([program, way]).returncode == 7, way
