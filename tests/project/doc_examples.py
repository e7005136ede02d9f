"""Gathers the C++ blocks of Markdown pages into one source file: doc_examples.py OUTPUT PAGE..."""

import re
import sys
from pathlib import Path

includes = ["#include <weft/weft.hpp>"]
body = ["using namespace std::chrono_literals;"]
for page in map(Path, sys.argv[2:]):
    text = page.read_text()
    for block in re.finditer(r"^```cpp\n(.*?)^```", text, re.S | re.M):
        includes += re.findall(r"^#include .*", block[1], re.M)
        code = re.sub(r"^#include .*", "", block[1], flags=re.M).replace("int main()", "void program()")
        line = text.count("\n", 0, block.start(1)) + 1
        # The blocks of a page share a namespace, so a later one can use an earlier one.
        body.append(f'namespace page_{page.stem.replace("-", "_")} {{\n#line {line} "{page}"\n{code}}}')
Path(sys.argv[1]).write_text("\n".join(includes + body) + "\n")
