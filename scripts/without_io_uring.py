"""Runs a command to which the kernel refuses io_uring, as Docker's filter has it do."""

import errno
import os
import sys

import seccomp  # type: ignore[import]

rules = seccomp.SyscallFilter(seccomp.ALLOW)
for call in "io_uring_setup", "io_uring_enter", "io_uring_register":
    rules.add_rule(seccomp.ERRNO(errno.EPERM), call)
rules.load()
os.execvp(sys.argv[1], sys.argv[1:])
