"""Runs each model on the source as it is, where it must pass, and with each of its mutations, where it must fail.

usage: check.py COMPILE_COMMANDS [--no-mutations] [MODEL..]
"""

import concurrent.futures
import json
import os
import re
import shlex
import subprocess
import sys
import tempfile
import tomllib
from pathlib import Path

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]
MUTATIONS = tomllib.loads((HERE / "mutations.toml").read_text())
COMMANDS = {Path(entry["file"]).stem.removesuffix("_model"): shlex.split(entry["command"])
            for entry in json.loads(Path(sys.argv[1]).read_text()) if entry["file"].endswith("_model.cpp")}
LINK_FLAGS = ["-Wl,--gc-sections", Path(sys.argv[1]).parent / "tests/model/libmodel_driver.a", "-lboost_context"]
VERDICT = re.compile(r"^(DATA RACE|DEADLOCK|LIVELOCK|USER ASSERT FAILED|ACCESS TO FREED MEMORY)", re.M)


def run(model, mutation=None):
    with tempfile.TemporaryDirectory() as folder:
        if mutation:
            source = (ROOT / mutation["file"]).read_text()
            copy = Path(folder, mutation["file"].rpartition("include/")[2])
            copy.parent.mkdir(parents=True)
            copy.write_text(source.replace(mutation["old"], mutation["new"]))
        compiler, *flags, _, _, _, main = COMMANDS[model]  # it ends in -o OBJECT -c SOURCE
        program = Path(folder, "model")
        subprocess.run([compiler, f"-I{folder}", *flags, main, *LINK_FLAGS, "-o", program], check=True)
        return subprocess.run([program], capture_output=True, text=True)


def check(model, mutation):
    done = run(model, mutation)
    if not mutation:
        schedules = sum(map(int, re.findall(r"^iterations: (\d+)", done.stdout, re.M)))
        holds, story = done.returncode == 0, f"{schedules:,} schedules" if done.returncode == 0 else done.stdout
    else:
        verdict = VERDICT.search(done.stdout)
        found = verdict[1].lower() if verdict else f"not caught, status {done.returncode}"
        holds, story = bool(verdict), f"{mutation['fault']}: {found}"
    print("ok    " if holds else "FAILED", f"{model}: {story}", flush=True)
    return holds


mutates = "--no-mutations" not in sys.argv
names = [name.lower().replace("-", "_") for name in sys.argv[2:] if name != "--no-mutations"] or list(COMMANDS)
if unknown := set(names) - set(COMMANDS):
    sys.exit(f"there is no model {min(unknown)!r}: expected {', '.join(COMMANDS)}")
mutations = [(name, mutation) for name in names for mutation in MUTATIONS[name]]
for _, mutation in mutations:
    assert (ROOT / mutation["file"]).read_text().count(mutation["old"]) == 1, f"the source no longer fits: {mutation}"
with concurrent.futures.ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
    checks = [pool.submit(check, name, None) for name in names]
    checks += [pool.submit(check, name, mutation) for name, mutation in mutations if mutates]
outcomes = [each.result() for each in checks]
print(f"{outcomes.count(True)} passed, {outcomes.count(False)} failed")
sys.exit(not all(outcomes))
