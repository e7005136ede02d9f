"""Runs the scenes of programs/troubled.cpp."""

import contextlib
import os
import resource
import subprocess
import time
from pathlib import Path

PROGRAM = Path(os.environ["WEFT_BUILD"], "tests", "troubled")
SANITIZED = "-fsanitize" in os.environ["CXXFLAGS"]
EMULATED = "QEMU_LD_PREFIX" in os.environ
HOSTILE = r'"say \"hi\"\x0aweft: forged \xff\xc3 é"'

resource.setrlimit(resource.RLIMIT_CORE, (0, resource.getrlimit(resource.RLIMIT_CORE)[1]))


@contextlib.contextmanager
def started(scene, program=PROGRAM, cwd=None, preexec_fn=None, **env):
    """Its output is decoded strictly, so any that isn't UTF-8 fails the test."""
    pipe = subprocess.PIPE
    with subprocess.Popen([program, scene], stdin=pipe, stdout=pipe, stderr=pipe, encoding="utf-8", cwd=cwd,
                          preexec_fn=preexec_fn, env=os.environ | env) as child:
        try:
            yield child
        finally:
            child.kill()


def finish(child):
    out, err = child.communicate("\n", timeout=120)
    return subprocess.CompletedProcess(child.args, child.returncode, out, err)


def run(scene, **how):
    with started(scene, **how) as child:
        return finish(child)


def read_through(stream, wanted):
    text = ""
    while wanted not in text:
        line = stream.readline()
        assert line, f"no {wanted!r} in {text!r}"
        text += line
    return text


def await_rest(child):
    """Returns once no thread has run for a while, so never if one ticks."""
    def activity():
        try:
            lines = [line for status in Path(f"/proc/{child.pid}/task").glob("*/status")
                     for line in status.read_text().splitlines()]
        except OSError:
            return None
        return "State:\tR (running)" not in lines and [line for line in lines if "ctxt_switches" in line]

    before, limit = None, time.monotonic() + 120
    while not (now := activity()) or now != before:
        assert child.poll() is None, child.stderr.read()
        assert time.monotonic() < limit, "it keeps waking"
        before = now
        time.sleep(0.1)
