import socket
import unittest

from running import http_server, run


class Taskload(unittest.TestCase):
    def test_every_request_is_answered(self):
        with http_server() as server:
            done = run("taskload", "localhost", f" {server.port} ", "50", "500")
        self.assertEqual((done.returncode, done.stderr), (0, ""))
        self.assertRegex(done.stdout, r"^answered: 500\nerrors: 0\nrequests/s: \d+\n$")

    def test_it_counts_errors_and_names_the_first(self):
        with socket.socket() as closed:
            closed.bind(("127.0.0.1", 0))
            done = run("taskload", "127.0.0.1", str(closed.getsockname()[1]), "2", "7")
        self.assertEqual(done.returncode, 1)
        self.assertIn("errors: 7\n", done.stdout)
        self.assertEqual(done.stderr.count("Connection refused"), 1)

    def test_a_bad_argument_is_named(self):
        done = run("taskload", "127.0.0.1", "70000")
        self.assertEqual(done.returncode, 2)
        self.assertIn('PORT is "70000"', done.stderr)
        self.assertIn("usage", run("taskload", "--help").stdout)


unittest.main()
