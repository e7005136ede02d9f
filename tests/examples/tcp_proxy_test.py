import concurrent.futures
import random
import socket
import struct
import subprocess
import time
import unittest
import zlib

from running import EMULATED, SANITIZED, begin_drain, connect, http_server, peak_memory_kib, run, serving


def send_much(to, seed, size):
    """Sends blocks that all differ, and then half-closes. Gives their checksum."""
    block, checksum = bytearray(random.Random(seed).randbytes(1 << 20)), 0
    for index in range(size >> 20):
        block[:4] = struct.pack("I", index)
        to.sendall(block)
        checksum = zlib.crc32(block, checksum)
    to.shutdown(socket.SHUT_WR)
    return size, checksum


def receive_all(source):
    buffer, size, checksum = memoryview(bytearray(1 << 20)), 0, 0
    while count := source.recv_into(buffer):
        size, checksum = size + count, zlib.crc32(buffer[:count], checksum)
    return size, checksum


class Proxy(unittest.TestCase):
    def through_proxy(self, *args):
        """Gives the proxy, and the two ends of a connection through it."""
        listener = self.enterContext(socket.create_server(("127.0.0.1", 0)))
        proxy = self.enterContext(serving("tcp_proxy", *args, f" LocalHost:{listener.getsockname()[1]} "))
        client = self.enterContext(connect(proxy))
        return proxy, client, self.enterContext(listener.accept()[0])

    def test_a_gigabyte_goes_each_way_at_once_unchanged_and_in_flat_memory(self):
        proxy, *ends = self.through_proxy()
        before, size = peak_memory_kib(proxy), 1 << (25 if SANITIZED else 30)
        with concurrent.futures.ThreadPoolExecutor(4) as pool:
            sent = [pool.submit(send_much, end, seed, size) for seed, end in enumerate(ends)]
            received = [pool.submit(receive_all, end) for end in reversed(ends)]
            self.assertEqual([each.result() for each in received], [each.result() for each in sent])
        if not (SANITIZED or EMULATED):  # They have memory of their own.
            self.assertLess(peak_memory_kib(proxy) - before, 1024)

    def test_a_half_close_is_passed_on_and_the_other_direction_goes_on(self):
        for step in 1, -1:
            first, second = self.through_proxy()[1:][::step]
            first.sendall(b"question")
            first.shutdown(socket.SHUT_WR)
            self.assertEqual(second.makefile("rb").read(), b"question")
            second.sendall(b"answer")
            second.close()
            self.assertEqual(first.makefile("rb").read(), b"answer")

    def test_a_reset_is_not_passed_off_as_a_clean_end(self):
        _, client, server = self.through_proxy()
        client.sendall(b"x")
        server.recv(1)
        server.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        server.close()
        self.assertRaises(ConnectionResetError, client.recv, 1)

    def test_traffic_one_way_puts_off_the_idle_timeout_and_silence_does_not(self):
        _, client, server = self.through_proxy("--idle-timeout", "1s")
        for _ in range(30):
            server.sendall(b"x")
            self.assertEqual(client.recv(1), b"x")
            time.sleep(0.05)
        self.assertRaises(ConnectionResetError, client.recv, 1)
        self.assertRaises(ConnectionResetError, server.recv, 1)

    def test_connections_are_cut_when_the_grace_period_is_over(self):
        proxy, client, _ = self.through_proxy("--grace", "50ms")
        begin_drain(proxy)
        self.assertRaises(ConnectionResetError, client.recv, 1)
        self.assertEqual(proxy.wait(), 0)

    def test_wrk_gets_through(self):
        with http_server() as server, serving("tcp_proxy", f"127.0.0.1:{server.port}") as proxy:
            command = ["wrk", "-t1", "-c64", "-d2s", "--timeout", "60s", f"http://127.0.0.1:{proxy.port}/"]
            report = subprocess.check_output(command, text=True)
        self.assertRegex(report, r"[1-9]\d* requests in")
        self.assertNotRegex(report, "Socket errors|Non-2xx")

    def test_clients_wait_their_turn_when_descriptors_are_short(self):
        request = b"GET / HTTP/1.1\r\nHost: x\r\nConnection: close\r\n\r\n"
        with http_server() as server, serving("tcp_proxy", f"127.0.0.1:{server.port}", descriptors=48) as proxy:
            clients = [self.enterContext(connect(proxy)) for _ in range(100)]
            for client in clients:
                client.sendall(request)
                self.assertEqual(client.makefile("rb").read()[:12], b"HTTP/1.1 200")
                client.close()

    def test_a_target_that_is_down_or_misspelt_is_named(self):
        with socket.socket() as not_listening:
            not_listening.bind(("127.0.0.1", 0))
            target = f"127.0.0.1:{not_listening.getsockname()[1]}"
            with serving("tcp_proxy", target) as proxy:
                with self.assertRaises(ConnectionResetError), connect(proxy) as client:
                    client.recv(1)
                self.assertEqual(proxy.stderr.readline(), f"can't reach {target}: Connection refused\n")
        done = run("tcp_proxy", "localhost:70000")
        self.assertEqual(done.returncode, 2)
        self.assertIn("port is not a number from 0 to 65535", done.stderr)


unittest.main()
