#!/usr/bin/env bash
# Every linter, quickest first. ./dev lint installs them and calls this from the project's root.
set -euo pipefail

files() { git ls-files -zco --exclude-standard "$@"; }

if git grep -n 'store(.*seq_cst' runtime sync io compat; then
  echo "Write that store as an exchange: runtime/include/weft/detail/atomic.hpp says why." >&2
  exit 1
fi
python3 scripts/check_includes.py
files '*.[ch]pp' '*.[ch]' | xargs -0 clang-format-19 --dry-run -Werror
files dev .ci/run '*.sh' | xargs -0 shellcheck --external-sources
files '*.py' | xargs -0 flake8
# The verdict must not depend on which stubs happen to be installed.
files '*.py' ':!tests' | xargs -0 mypy --strict --no-site-packages --cache-dir build/mypy

cmake --preset lint --log-level=WARNING >/dev/null
run-clang-tidy-19 -quiet -p build/lint -j "$(nproc)" -source-filter "^(?!$PWD/build/)|.*/UnifiedSource" >build/lint/tidy.log 2>&1 ||
  { grep -Ev '^(\[|$|[0-9]+ warnings? generated)' build/lint/tidy.log; exit 1; }
