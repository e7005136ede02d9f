import concurrent.futures
import os
import select
import socket
import subprocess
import tempfile
import time
import unittest
from pathlib import Path

from kv_client import Client
from running import EXAMPLES, SANITIZED, begin_drain, connect, exchange, run, serving

# Written by the first release, which took 007 for a number and a quote for a letter.
FIRST_LOG = (
    b"*3\r\n$3\r\nSET\r\n$6\r\npadded\r\n$3\r\n007\r\n*2\r\n$4\r\nINCR\r\n$6\r\npadded\r\n"
    b"*3\r\n$3\r\nSET\r\n$4\r\nzero\r\n$2\r\n-0\r\n*2\r\n$4\r\nINCR\r\n$4\r\nzero\r\n"
    b"*3\r\n$3\r\nSET\r\n$5\r\nbelow\r\n$4\r\n-007\r\n*2\r\n$4\r\nINCR\r\n$5\r\nbelow\r\n"
    b'*3\r\n$3\r\nSET\r\n$6\r\nquoted\r\n$3\r\n"b"\r\n*3\r\n$3\r\nSET\r\n$4\r\nopen\r\n$2\r\n"b\r\n'
    b"*3\r\n$3\r\nSET\r\n$5\r\nhost:\r\n$4\r\nPOST\r\n"
    b"*5\r\n$3\r\nSET\r\n$7\r\ndistant\r\n$1\r\nx\r\n$4\r\nPXAT\r\n$19\r\n4000001798759477055\r\n"
    b"*5\r\n$3\r\nSET\r\n$4\r\npast\r\n$1\r\n5\r\n$4\r\nPXAT\r\n$1\r\n1\r\n*2\r\n$3\r\nDEL\r\n$4\r\npast\r\n"
    b"*5\r\n$5\r\nRPUSH\r\n$4\r\npast\r\n$1\r\na\r\n$1\r\nb\r\n$1\r\nc\r\n"
    b"*2\r\n$4\r\nLPOP\r\n$4\r\npast\r\n*2\r\n$4\r\nLPOP\r\n$4\r\npast\r\n"
    b"*3\r\n$3\r\nSET\r\n$4\r\ngone\r\n$1\r\n1\r\n*3\r\n$3\r\nDEL\r\n$4\r\ngone\r\n$4\r\nnone\r\n"
    b"*3\r\n$3\r\nSET\r\n$0\r\n\r\n$3\r\n\r\n\x00\r\n")


class KvServer(unittest.TestCase):
    def setUp(self):
        self.file = Path(self.enterContext(tempfile.TemporaryDirectory()), "log")

    def start(self, *args, **how):
        self.server = self.enterContext(serving("kv_server", *args, **how))

    def restart(self):
        self.server.kill()
        self.server.wait()
        self.start("--file", self.file)

    def client(self):
        client = Client(connect(self.server))
        self.addCleanup(client.close)
        return client

    def cli(self, *args, **how):
        return subprocess.check_output(["redis-cli", "-h", "127.0.0.1", "-p", str(self.server.port), *args], **how)

    def test_redis_cli_runs_each_command(self):
        self.start()
        for command, reply in [("ping", "PONG"), ("set a 41 ex 100", "OK"), ("INCR a", "42"), ("get a", "42"),
                               ("rpush list x y", "2"), ("blpop none list 0", "list\nx"), ("get list", "WRONGTYPE"),
                               ("incr list", "WRONGTYPE"), ("del a list none", "2"), ("publish news hi", "0"),
                               ("set a", "ERR wrong number"), ("set a b ex 0", "ERR expected"), ("what", "ERR unknown"),
                               ("blpop list -1", "ERR the timeout"), ("set a 9223372036854775807", "OK"),
                               ("incr a", "ERR value")]:
            self.assertRegex(self.cli(*command.split(), text=True), f"^{reply}", command)
        self.assertEqual(self.cli("blpop", "list", "0.01"), b"\n")
        binary = bytes(range(256)) * 4096
        self.cli("-x", "set", "binary", input=binary)
        self.assertEqual(self.cli("get", "binary"), binary + b"\n")

    def test_a_value_replaces_one_of_any_size(self):
        self.start()
        client = self.client()
        for letter, size in zip("abcdefghij", [100, 100, 70, 101, 5000, 70_000, 80_000, 3, 12, 40]):
            self.assertEqual(client(f"SET key {letter * size}"), "OK")
            self.assertEqual(client("GET key"), letter * size)

    def test_redis_benchmark_loses_no_pipelined_increment(self):
        self.start("--file", self.file)
        subprocess.run(["redis-benchmark", "-h", "127.0.0.1", "-p", str(self.server.port), "-n", "8000", "-c", "20",
                        "-P", "16", "-q", "-t", "ping,set,get,incr,rpush,lpop"], check=True, capture_output=True)
        self.restart()
        self.assertEqual(self.client()("GET counter:__rand_int__"), "8000")

    def test_keys_expire_also_across_a_restart(self):
        self.start("--file", self.file)
        ask = self.client()
        ask("SET brief 5 PX 20"), ask("SET lasting 5 EX 1000"), ask("INCR lasting")
        while ask("GET brief"):
            time.sleep(0.01)
        self.assertEqual(ask("RPUSH brief now-a-list"), 1)
        ask("SET past x PXAT 1"), ask("SET distant x EX 4000000000000000")
        self.restart()
        ask = self.client()
        self.assertEqual([ask("LPOP brief"), ask("GET lasting"), ask("GET past")], ["now-a-list", "6", None])
        self.assertEqual(ask("GET distant"), "x")

    def test_a_log_of_the_first_release_opens_whole(self):
        self.file.write_bytes(FIRST_LOG)
        self.start("--file", self.file)
        self.assertEqual(self.file.read_bytes(), FIRST_LOG)
        ask = self.client()
        held = {"padded": "8", "zero": "1", "below": "-6", "quoted": '"b"', "open": '"b', "host:": "POST",
                "distant": "x", "gone": None, "": "\r\n\0"}
        self.assertEqual({key: ask(["GET", key]) for key in held}, held)
        self.assertEqual(ask("LPOP past 9"), ["c"])

    def test_a_browser_s_request_changes_nothing(self):
        self.start()
        for method in b"POST", b"PUT":
            exchange(self.server, method + b" / HTTP/1.1\r\nHost: localhost\r\n\r\nSET posted 1\r\nQUIT\r\n")
        self.assertIsNone(self.client()("GET posted"))

    def test_every_message_that_was_counted_arrives_before_an_unsubscribe_is_confirmed(self):
        self.start()
        subscriber, publisher = self.client(), self.client()
        counted = received = 0
        for _ in range(30):
            publisher.send(*["PUBLISH news x"] * 500)
            subscriber.send(*["SUBSCRIBE news", "UNSUBSCRIBE"] * 200, "PING")
            received += sum(reply[0] == "message" for reply in iter(subscriber.read, "PONG"))
            counted += sum(publisher.read() for _ in range(500))
        self.assertEqual(received, counted)

    def test_a_subscriber_gets_messages_while_its_request_is_half_sent(self):
        self.start()
        subscriber = self.client()
        subscriber.socket.sendall(b"SUBSCRIBE news\r\n*1\r\n$4\r\nPI")
        subscriber.read()
        self.client()("PUBLISH news hello")
        self.assertEqual(subscriber.read(), ["message", "news", "hello"])

    def test_a_blocked_client_that_hangs_up_behind_pipelined_input_takes_no_job(self):
        self.start()
        gone, first, second = (self.client() for _ in range(3))
        for client in gone, first, second:
            client.block_in("BLPOP jobs 0")
        gone.send("BLPOP jobs 0", "LPOP jobs")
        gone.socket.shutdown(socket.SHUT_WR)
        self.assertEqual(gone.replies.read(), b"")
        ask = self.client()
        self.assertEqual(ask("RPUSH jobs a b c"), 3)
        self.assertEqual([first.read(), second.read(), ask("LPOP jobs")], [["jobs", "a"], ["jobs", "b"], "c"])

    def test_a_subscriber_that_does_not_read_holds_nobody_up(self):
        self.start()
        mute, reader, bystander, ask = (self.client() for _ in range(4))
        # It too is stuck in a write, but misses nothing of its own topic.
        bystander("SUBSCRIBE large"), ask("PUBLISH large " + "x" * 15_000_000), ask("PUBLISH large end")
        for client in mute, reader:
            self.assertEqual(client("SUBSCRIBE news"), ["subscribe", "news", 1])
        self.assertEqual([reader("PING"), ask("PUBLISH other x")], [["pong", ""], 0])
        for batch in range(400):
            texts = [f"{batch}-{index}".ljust(1000, ".") for index in range(100)]
            ask.send(*(f"PUBLISH news {text}" for text in texts))
            self.assertEqual([(ask.read() > 0, reader.read()[2]) for _ in texts], [(True, text) for text in texts])
        self.assertEqual([len(bystander.read()[2]), bystander.read()[2]], [15_000_000, "end"])
        self.assertEqual(ask("PUBLISH news last"), 1)
        self.assertEqual(reader.read()[2], "last")
        self.assertIn(b"too slow", mute.replies.read()[-100:])
        self.assertEqual([reader("UNSUBSCRIBE"), reader("PING")], [["unsubscribe", "news", 0], "PONG"])

    @unittest.skipIf(SANITIZED, "a sanitizer must be the first library")
    def test_no_reply_precedes_its_fdatasync_and_writers_share_one(self):
        gate, theirs = map(self.enterContext, socket.socketpair())
        gate.sendall(b"!")  # for the one at start-up
        self.start("--file", self.file, pass_fds=[theirs.fileno()],
                   env=os.environ | {"LD_PRELOAD": str(EXAMPLES.parent / "tests/libheld_sync.so"),
                                     "HELD_SYNC_FD": str(theirs.fileno())})
        gate.recv(1)
        writer, reader, counter, bystander = (self.client() for _ in range(4))
        writer.send("SET a " + "x" * 100_000)
        gate.recv(1)
        reader.send("GET a")
        counter.send(*["INCR n"] * 50)
        for _ in range(200):
            self.assertEqual(bystander("PING"), "PONG")
        self.assertEqual(select.select([writer.socket, reader.socket, counter.socket], [], [], 0)[0], [])
        gate.sendall(b"!")
        self.assertEqual(writer.read(), "OK")
        gate.recv(1)
        self.assertEqual(select.select([counter.socket], [], [], 0)[0], [])
        gate.sendall(b"!" * 5)
        self.assertEqual([len(reader.read()), *(counter.read() for _ in range(50))], [100_000, *range(1, 51)])

    def test_every_acknowledged_write_survives_kill_9_under_load(self):
        self.start("--file", self.file)
        acknowledged = [0] * 8

        def count(index, client):
            with self.assertRaises(ConnectionError):
                while True:
                    client.send(*[f"INCR n{index}"] * 5)
                    for _ in range(5):
                        acknowledged[index] = client.read()

        for wanted in 100, 200, 300:
            with concurrent.futures.ThreadPoolExecutor(8) as threads:
                writers = [threads.submit(count, index, self.client()) for index in range(8)]
                while min(acknowledged) < wanted and not any(writer.done() for writer in writers):
                    time.sleep(0.005)
                self.restart()
            ask = self.client()
            for index, writer in enumerate(writers):
                writer.result()
                self.assertIn(int(ask(f"GET n{index}")) - acknowledged[index], range(6))

    def test_a_cut_file_is_mended_and_any_other_is_left_alone(self):
        self.start("--file", self.file)
        self.assertIn("in use", run("kv_server", "--listen", "127.0.0.1:0", "--file", self.file).stderr)
        self.client()("SET a 1")
        whole = self.file.read_bytes()
        for cut in 1, 4, 9, len(whole) - 1:
            self.file.write_bytes(whole + whole[:cut])
            self.restart()
            self.assertEqual((self.client()("GET a"), self.file.read_bytes()), ("1", whole))
        other = self.file.with_name("other")
        for content in b"a letter", b"a letter\n", b"12345", whole + b"*x\r\n" + whole:
            other.write_bytes(content)
            self.assertIn("can't read", run("kv_server", "--listen", "127.0.0.1:0", "--file", other).stderr)
            self.assertEqual(other.read_bytes(), content)

    def test_limits_and_bad_requests_get_an_error(self):
        self.start("--max-request", "1000")
        for request, complaint in [(b"*1\r\n$1001\r\n", b"too large"),
                                   (b"*99999\r\n" + b"$0\r\n\r\n" * 999, b"too large"),
                                   (b"x" * 70_000, b"too large"), (b"*1\r\n$-5\r\n", b"protocol error"),
                                   (b"*1\r\n$1\r\nabc\r\n", b"protocol error")]:
            self.assertRegex(exchange(self.server, b"PING\r\n" + request), b"^[+]PONG\r\n-ERR .*" + complaint)
        self.start("--max-clients", "1")
        only = self.client()
        only("PING")
        self.assertIn("max number of clients", self.client().read())
        self.assertEqual(only("PING"), "PONG")

    def test_a_stop_answers_what_has_begun_and_ends_every_kind_of_client(self):
        self.start("--file", self.file, "--grace", "1h")
        idle, blocked, subscriber, slow = (self.client() for _ in range(4))
        idle("PING"), subscriber("SUBSCRIBE news"), blocked.block_in("BLPOP jobs 0")
        slow.socket.sendall(b"PING\r\n*3\r\n$3\r\nSET\r\n")
        slow.read()
        begin_drain(self.server)
        slow.socket.sendall(b"$1\r\na\r\n$1\r\n1\r\n")
        self.assertEqual([client.replies.read() for client in (idle, blocked, subscriber, slow)],
                         [b"", b"*-1\r\n", b"", b"+OK\r\n"])
        self.assertEqual(self.server.wait(), 0)


unittest.main()
