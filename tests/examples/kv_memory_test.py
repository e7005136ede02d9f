"""What clients that stall cost kv_server."""

import concurrent.futures
import contextlib
import os
import socket
import unittest

from kv_client import Client, encode
from running import EMULATED, SANITIZED, connect, peak_memory_kib, serving

MIB = 1 << 20
VALUE, CLIENTS = "v" * 8 * MIB, 20


class Server(contextlib.ExitStack):
    def __init__(self, client_memory):
        super().__init__()
        # With a fixed threshold malloc keeps no large block, so the peak doesn't depend on which thread freed one.
        self.process = self.enter_context(serving("kv_server", "--client-memory", str(client_memory),
                                                  env=os.environ | {"MALLOC_MMAP_THRESHOLD_": "65536"}))
        self.ask = self.client()

    def client(self):
        return self.enter_context(contextlib.closing(Client(connect(self.process))))

    def stall_in(self, *commands):
        """Returns once the first reply has begun to arrive."""
        client = self.client()
        client.socket.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 65536)
        client.send(*commands)
        client.socket.recv(1, socket.MSG_PEEK)
        return client

    def get_a_value_that_is_then_replaced(self, _):
        self.ask(["SET", "key", VALUE])
        self.stall_in(*["GET key"] * 3)

    def echo(self, _):
        self.stall_in(["ECHO", VALUE])

    def pop(self, _):
        self.ask(["RPUSH", "list", VALUE])
        self.stall_in("LPOP list 1")

    def block_on_a_long_key(self, _):
        self.client().send(["BLPOP", VALUE[:6 * MIB], "0"])

    def send_half_a_value(self, _):
        self.client().socket.sendall(encode(["SET", "key", VALUE])[:-9])

    def send_half_a_list(self, _):
        self.client().socket.sendall(encode(["RPUSH", "list", *[VALUE[:8192]] * 1024])[:-9])

    def subscribe_to_large_messages(self, topic):
        self.stall_in(f"SUBSCRIBE {topic}")
        self.ask(["PUBLISH", str(topic), VALUE])

    def subscribe_to_small_messages(self, topic):
        self.stall_in(f"SUBSCRIBE {topic}")
        for _ in range(300):
            self.ask(["PUBLISH", str(topic), VALUE[:40_000]])


class Memory(unittest.TestCase):
    def assert_peak_is_below(self, mib, server):
        if not SANITIZED and not EMULATED:
            self.assertLess(peak_memory_kib(server.process), mib << 10)

    def test_readers_share_a_value_and_each_gets_the_one_that_it_asked_for(self):
        with Server(128 * MIB) as server:
            server.ask(["SET", "key", VALUE])
            readers = [server.stall_in("GET key", "GET key") for _ in range(CLIENTS)]
            server.ask("SET key new")
            self.assert_peak_is_below(40, server)
            for reader in readers[:3]:
                self.assertTrue(reader.read() == VALUE and reader.read() == "new")

    def test_stalled_clients_are_cut_to_make_room_whatever_they_hold(self):
        def stall_many(route):
            with Server(32 * MIB) as server:
                for index in range(CLIENTS):
                    route(server, index)
                self.assertEqual(server.ask("PING"), "PONG")
                self.assertIn("one that has stalled is cut", server.process.stderr.readline())
                self.assert_peak_is_below(128, server)

        routes = [Server.get_a_value_that_is_then_replaced, Server.echo, Server.pop, Server.block_on_a_long_key,
                  Server.send_half_a_value, Server.send_half_a_list, Server.subscribe_to_large_messages,
                  Server.subscribe_to_small_messages]
        with concurrent.futures.ThreadPoolExecutor(len(routes)) as threads:
            for route, run in [(route, threads.submit(stall_many, route)) for route in routes]:
                with self.subTest(route.__name__):
                    run.result()

    def test_a_pipeline_is_served_that_is_written_whole_before_any_reply_is_read(self):
        words = [f"{index:08}" * (20_000 if index % 100 == 0 else 125) for index in range(12_000)]
        for first, ends_its_side in ("PING", False), ("PING", True), ("SUBSCRIBE topic", False):
            with self.subTest(first=first, ends_its_side=ends_its_side), Server(128 * MIB) as server:
                server.ask.send(first, *(["PING", word] for word in words))
                if ends_its_side:
                    server.ask.socket.shutdown(socket.SHUT_WR)
                server.ask.read()
                replies = [server.ask.read() for _ in words]
                self.assertTrue(replies == (words if first == "PING" else [["pong", word] for word in words]))

    def test_a_pipeline_that_exceeds_the_limit_is_cut(self):
        with Server(MIB) as server:
            with self.assertRaises(ConnectionError):
                for _ in range(1000):
                    server.ask.send(*[["ECHO", VALUE[:1000]]] * 1000)
            self.assertIn("one that has stalled is cut", server.process.stderr.readline())
            self.assertEqual(server.client()(["ECHO", VALUE[:MIB]]), VALUE[:MIB])
            self.assert_peak_is_below(40, server)

    def test_requests_that_together_exceed_the_limit_take_turns(self):
        with Server(100_000) as server, concurrent.futures.ThreadPoolExecutor(8) as threads:
            request = encode(["RPUSH", "list", *[VALUE[:1000]] * 300])
            clients = [server.client() for _ in range(8)]
            lengths = threads.map(lambda client: client.socket.sendall(request) or client.read(), clients)
            self.assertEqual(sorted(lengths), list(range(300, 2401, 300)))


unittest.main()
