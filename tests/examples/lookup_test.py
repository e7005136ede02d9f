import os
import unittest

from running import EXAMPLES, run


def lookup(*args):
    return run("lookup", *args, LD_PRELOAD=str(EXAMPLES.parent / "tests/libstand_in_resolver.so"),
               ASAN_OPTIONS=os.environ.get("ASAN_OPTIONS", "") + ":verify_asan_link_order=0")


class Lookup(unittest.TestCase):
    def test_all_names_are_asked_at_once(self):
        names = [f"meet50.127-0-0-{last}.test" for last in range(1, 51)]
        done = lookup("--timeout", "2m", *names)
        self.assertEqual(done.returncode, 0)
        self.assertEqual(done.stdout.splitlines(), [f"{name}: 127.0.0.{i + 1}" for i, name in enumerate(names)])

    def test_each_failure_is_explained(self):
        done = lookup("localhost", "unknown.test", "no spaces")
        self.assertEqual(done.returncode, 1)
        self.assertRegex(done.stdout, "localhost:.* 127.0.0.1.*\nunknown.test: Name or .*\nno spaces: .*character")

    def test_a_resolver_that_never_answers_holds_up_nothing(self):
        self.assertEqual(lookup("--timeout", "50ms", "held.test").stdout, "held.test: Connection timed out\n")


unittest.main()
