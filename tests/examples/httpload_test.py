import http.server
import re
import socket
import threading
import unittest

from running import http_server, run


class Slow(http.server.BaseHTTPRequestHandler):
    """Takes 50 ms over each request, and closes the connection after it."""

    def do_GET(self):
        self.server.paths.add(self.path)
        threading.Event().wait(0.05)
        self.send_response(200)
        self.end_headers()

    def log_message(self, *args):
        pass


class Load(unittest.TestCase):
    def test_it_reports_progress_rate_latency_and_errors(self):
        with http_server() as server:
            done = run("httpload", "-c", "20", "-d", "1.5s", server.url)
        self.assertEqual(done.returncode, 0, done.stdout + done.stderr)
        self.assertRegex(done.stderr, r"1 s +\d+ replies")
        self.assertRegex(done.stdout, r"requests/s: [1-9]\d*\nlatency: +p50 .* p99 .*\nerrors: +0\n")

    def test_it_measures_another_server_and_connects_again_when_that_closes(self):
        with http.server.HTTPServer(("127.0.0.1", 0), Slow) as server:
            server.paths = set()
            threading.Thread(target=server.serve_forever).start()
            done = run("httpload", "-c1", "-d1", f"HTTP://127.0.0.1:{server.server_port}?a=b#c")
            server.shutdown()
        self.assertEqual((done.returncode, server.paths), (0, {"/?a=b"}))
        self.assertIn(int(re.search(r"requests: +(\d+)", done.stdout)[1]), range(2, 21))
        self.assertGreaterEqual(float(re.search(r"p50 ([\d.]+) ms", done.stdout)[1]), 50)

    def test_it_counts_each_kind_of_error(self):
        with http_server() as server:
            self.assertIn("x status 404", run("httpload", "-d1", "-c1", server.url + "missing").stdout)
        with socket.socket() as silent:
            silent.bind(("127.0.0.1", 0))
            url = f"http://127.0.0.1:{silent.getsockname()[1]}/"
            self.assertIn("x connect: Connection refused", run("httpload", "-d1", "-c1", url).stdout)
            silent.listen()
            done = run("httpload", "-d1", "-c1", "-t100ms", url)
        self.assertEqual(done.returncode, 1)
        self.assertIn("Connection timed out", done.stdout)

    def test_it_names_what_is_wrong_with_its_arguments(self):
        url = "http://127.0.0.1:1/"
        cases = [([], "one URL"), (["https://127.0.0.1/"], "http://"), (["http:///"], "no host"),
                 (["http://127.0.0.1:99999/"], "port"), (["-c0", url], "--connections"), (["-d-1", url], "--duration")]
        for args, cause in cases:
            done = run("httpload", *args)
            self.assertEqual(done.returncode, 2, args)
            self.assertIn(cause, done.stderr)


unittest.main()
