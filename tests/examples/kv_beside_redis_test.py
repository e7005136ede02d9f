"""Sends the same random requests to kv_server and to Redis. Of an error, only the code must be the same."""

import contextlib
import os
import random
import re
import socket
import subprocess
import tempfile
import unittest
from pathlib import Path

from kv_client import Client, encode
from running import connect, serving

SEED = int(os.environ.get("WEFT_SEED", random.randrange(1 << 32)))
KEYS = ["a", "b", "c", "", "two\r\nlines"]
NUMBERS = ["0", "1", "2", "-1", "007", "-0", "+1", " 1", "1 ", "1.0", "", "x", *map(str, [
    2**63 - 2, 2**63 - 1, 2**63, -2**63, -2**63 - 1])]
# Each is invalid, long past or far ahead, so that no key expires during the test.
TIMES = {"EX": ["100000", "9" + "0" * 15, "9223372036854775"], "PX": ["100000000", "9" + "0" * 18, str(2**63 - 1)],
         "EXAT": ["1", "9223372036854775", "9223372036854776"], "PXAT": ["1", str(2**63 - 1), str(2**63)]}
TIMEOUTS = ["0", "1", "+1", ".5", "1.", "1e2", "0x10", "1e10", "-0", "-1", "", " 1", "1 ", "1s", "inf", "nan", "1e30"]


def without_wording(replies):
    return re.sub(rb"(?m)^-(ERR|WRONGTYPE) .*\r$", rb"-\1", replies)


class BesideRedis(unittest.TestCase):
    def setUp(self):
        print(f"WEFT_SEED={SEED}")
        self.dice = random.Random(SEED)
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        redis = self.enterContext(subprocess.Popen(
            ["redis-server", "--port", "0", "--unixsocket", "socket", "--save", ""], cwd=self.folder,
            stdout=subprocess.PIPE, text=True))
        self.addCleanup(redis.kill)
        self.assertTrue(any("ready to accept" in line.lower() for line in redis.stdout))
        self.start()

    def start(self):
        self.server = self.enterContext(serving("kv_server", "--file", self.folder / "log"))

    def sockets(self):
        theirs = socket.socket(socket.AF_UNIX)
        theirs.settimeout(120)
        theirs.connect(str(self.folder / "socket"))
        return connect(self.server), theirs

    def clients(self):
        return [self.enterContext(contextlib.closing(Client(each))) for each in self.sockets()]

    def compare_session(self, request):
        """The client sends it all and closes its side."""
        said = []
        for each in self.sockets():
            with each, each.makefile("rb") as replies:
                each.sendall(request)
                each.shutdown(socket.SHUT_WR)
                said.append(without_wording(replies.read()))
        self.assertEqual(*said, request[:2000])

    def compare_replies(self, pair, *commands):
        """Returns all that came before the answer to a last PING."""
        said = []
        for client in pair:
            client.send(*commands, "PING end")
            said.append([])
            while (reply := client.read()) not in ("end", ["pong", "end"]):
                said[-1].append(re.sub(r"(?s)^(ERR|WRONGTYPE) .*", r"\1", reply) if isinstance(reply, str) else reply)
        self.assertEqual(*said, str(commands)[:2000])
        return said[0]

    def some(self, choices, fewest=1):
        return self.dice.choices(choices, k=self.dice.randint(fewest, 3))

    def set_option(self):
        name = self.dice.choice([*TIMES, "NX", "XX", "GET", "GET", "keepttl", "other"])
        return [name, self.dice.choice(TIMES[name] * 3 + ["0", "-1", "0100000", "x"])] if name in TIMES else [name]

    def command(self):
        pick = self.dice.choice
        key, value = pick(KEYS), pick(NUMBERS + ["ü\0", "large" * 14_000])
        words = pick([["GET", key], ["SET", key, value], ["INCR", key], ["DEL", *self.some(KEYS)],
                      ["SET", key, value, *(word for _ in self.some("-") for word in self.set_option())],
                      ["RPUSH", key, value, *self.some(NUMBERS, 0)], ["LPOP", key], ["LPOP", key, pick(NUMBERS)],
                      ["PING"], ["PING", value], ["ECHO", value], ["PUBLISH", key, value], ["UNSUBSCRIBE"], ["WHAT"]])
        words[0] = pick([str.upper, str.lower, str.title])(words[0])
        return pick([words] * 8 + [words[:-1] or words, words + ["more"]])

    def test_commands_on_keys_also_across_restarts(self):
        for _ in range(5):
            pair = self.clients()
            for _ in range(600):
                self.compare_replies(pair, self.command())
            self.server.kill()
            self.server.wait()
            self.start()
            self.compare_replies(self.clients(), *(["GET", key] for key in KEYS), *(["LPOP", key, "2"] for key in KEYS))

    def test_blpop_that_need_not_wait(self):
        for timeout in TIMEOUTS * 3:
            blpop = ["BLPOP", *self.some(["none", "text"], 0), "list", timeout]
            self.compare_session(b"".join(map(encode, ["SET text 1", "RPUSH list x", blpop, "DEL list"])))
        self.compare_replies(self.clients(), "BLPOP none 0.01", "BLPOP none")

    def test_blocked_clients_are_served_in_order_and_before_later_commands(self):
        pusher, waiters, lists = self.clients(), [self.clients() for _ in range(4)], ["p", "q", "r"]
        for _ in range(30):
            self.compare_replies(pusher, ["DEL", *lists])
            for pair in waiters:
                command = ["BLPOP", *self.some(lists), "0"]
                for client in pair:
                    client.block_in(command)
            for key in self.some(lists) + lists * len(waiters):
                self.compare_replies(pusher, ["RPUSH", key, *self.some(NUMBERS)], ["LPOP", key])
            for pair in waiters:
                self.assertEqual(len(self.compare_replies(pair)), 1)

    def test_subscriptions(self):
        pairs = [self.clients() for _ in range(3)]
        for _ in range(600):
            pair = self.dice.choice(pairs)
            topics = self.some(KEYS)
            # Redis leaves several topics in no particular order, so a bare UNSUBSCRIBE finds one at most.
            self.compare_replies(pair, *self.dice.choice([
                [["SUBSCRIBE", *topics]], [["UNSUBSCRIBE", *topics]], [["UNSUBSCRIBE", *KEYS[1:]], "UNSUBSCRIBE"],
                [["PUBLISH", topic, str(self.dice.random())] for topic in topics], ["SUBSCRIBE", "PING", "ECHO a"]]))

    def test_inline_commands(self):
        pieces = [b" ", b"\t", b"\v", b"\r", b'"', b"'", b"\\", b"x", b"41", b"n", b"a", b"\xff", b"\\x4f", b'\\"']
        for _ in range(400):
            quote = self.dice.choice([b"", b'"', b"'"])
            words = quote + b"".join(self.dice.choices(pieces, k=self.dice.randint(0, 6))) + quote
            self.compare_session(b"RPUSH l " + words + self.dice.choice([b"\n", b"\r\n"]) + b"LPOP l 9\r\n")

    def test_odd_and_malformed_requests(self):
        for start in [b"", b" ", b"*0", b"*-1", b"*-0", b"*", b"*x", b"*01\r\n$4\r\nPING", b"*+1", b"*2147483648",
                      b"*1\r\n$04\r\nPING", b"*1\r\n$-1", b"*1\r\n:4", b"*1\r\n$0\r\n", b"quit", b"QUIT now",
                      b"POST / HTTP/1.1", b"host: here", b"*1\r\n$4\r\npost", b"SUBSCRIBE a\r\nQUIT"]:
            self.compare_session(start + b"\r\nPING\r\n")


unittest.main()
