"""No register that APX adds may be read after a switch before it is written: apx.py PREFIX FOLDER"""

import os
import re
import subprocess
import sys

code = subprocess.check_output([os.environ["CXX"], "-std=c++20", "-O2", "-march=diamondrapids", "-S", "-o-", "-I.",
                                "-Iruntime/include", f"-I{sys.argv[1]}/include", "tests/platforms/apx.cpp"], text=True)
before, after = code.split("int3")
added = r"%r(1[6-9]|2\d|3[01])"
assert re.search(added, before), "the compiler uses none of them, so this shows nothing"
written = set()
for line in after.splitlines():
    sources, _, target = line.rpartition(",")
    assert set(re.findall(added, sources)) <= written, f"kept across the switch: {line}"
    written.update(re.findall(added, target))
print("r16 to r31 hold nothing across a switch")
