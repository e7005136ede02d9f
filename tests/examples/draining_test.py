"""How http_server and tcp_proxy end."""

import concurrent.futures
import http.client
import signal
import threading
import unittest

from running import await_quiet_connections, begin_drain, connect, http_server, serving

HEAD, TAIL = b"POST /echo HTTP/1.1\r\nContent-Length: 9\r\n\r\nhalf", b" done"


def keep_asking(port, warmed_up, enough):
    """Asks until told to stop, or until the server says that this is the last answer. Any failure raises."""
    client = http.client.HTTPConnection("127.0.0.1", port)
    asked = 0
    while not enough.is_set() and (asked == 0 or client.sock):
        body = str(asked).encode() * 200
        client.request("POST", "/echo", body)
        assert client.getresponse().read() == body
        asked += 1
        if asked == 20:
            warmed_up.wait()
    client.close()


class Draining(unittest.TestCase):
    def assert_no_request_is_lost(self, front, how):
        warmed_up, enough = threading.Barrier(17), threading.Event()
        with concurrent.futures.ThreadPoolExecutor(16) as pool:
            load = [pool.submit(keep_asking, front.port, warmed_up, enough) for _ in range(16)]
            warmed_up.wait()
            # While it is stopped these pile up in the backlog, where closing the listener would reset them.
            front.send_signal(signal.SIGSTOP)
            begun = [self.enterContext(connect(front)) for _ in range(100)]
            for client in begun:
                client.sendall(HEAD)
            front.send_signal(how)
            begin_drain(front, signal.SIGCONT)
            self.assertRaises(ConnectionRefusedError, connect, front)
            for client in begun:
                client.sendall(TAIL)
                with http.client.HTTPResponse(client) as reply:
                    reply.begin()
                    self.assertEqual(reply.read(), b"half done")
                client.close()
            enough.set()
            for each in load:
                each.result()
        self.assertEqual((front.wait(), front.stderr.read()), (0, ""))

    def test_http_server_under_load_loses_no_request(self):
        for how in signal.SIGTERM, signal.SIGINT:
            with http_server() as server:
                self.assert_no_request_is_lost(server, how)

    def test_the_proxy_under_load_loses_no_request(self):
        with http_server() as server, serving("tcp_proxy", f"127.0.0.1:{server.port}") as proxy:
            self.assert_no_request_is_lost(proxy, signal.SIGTERM)

    def test_an_idle_connection_does_not_hold_up_the_end(self):
        with http_server("--grace", "1h", "--idle-timeout", "1h") as server, connect(server) as idle:
            idle.sendall(b"GET / HTTP/1.1\r\n\r\n")
            self.assertIn(b"200 OK", idle.recv(1000))
            begin_drain(server)
            self.assertEqual((idle.recv(1000), server.wait()), (b"", 0))

    def test_nor_does_one_that_has_been_set_aside(self):
        with http_server("--grace", "1h", "--idle-timeout", "1h") as server, connect(server) as quiet:
            await_quiet_connections(server.port, 1)
            begin_drain(server)
            self.assertEqual((quiet.recv(1000), server.wait()), (b"", 0))

    def test_the_grace_period_or_a_second_signal_ends_a_request_that_never_does(self):
        with http_server("--grace", "50ms") as server, connect(server) as stalled:
            stalled.sendall(HEAD)
            begin_drain(server)
            self.assertEqual(server.wait(), 0)
            self.assertIn("the grace period is over", server.stderr.read())
        with http_server("--grace", "1h") as server, connect(server) as stalled:
            stalled.sendall(HEAD)
            begin_drain(server)
            server.terminate()
            self.assertEqual(server.wait(), -signal.SIGTERM)


unittest.main()
