"""A Redis client for kv_server's tests."""


def encode(command):
    """It is a list of words, or a text of them."""
    words = [word.encode() for word in (command.split() if isinstance(command, str) else command)]
    return b"*%d\r\n" % len(words) + b"".join(b"$%d\r\n%s\r\n" % (len(word), word) for word in words)


class Client:
    def __init__(self, connection):
        self.socket = connection
        self.replies = self.socket.makefile("rb")

    def close(self):
        self.replies.close()
        self.socket.close()

    def send(self, *commands):
        self.socket.sendall(b"".join(map(encode, commands)))

    def read(self):
        line = self.replies.readline().decode()
        if not line.endswith("\n"):
            raise ConnectionResetError
        kind, rest = line[0], line[1:-2]
        if kind in "+-:":
            return int(rest) if kind == ":" else rest
        if rest == "-1":
            return None
        if kind == "*":
            return [self.read() for _ in range(int(rest))]
        return self.replies.read(int(rest) + 2)[:-2].decode()

    def __call__(self, command):
        self.send(command)
        return self.read()

    def block_in(self, *commands):
        """The reply to a pipelined request goes out only once a later one has to wait."""
        self.send("PING", *commands)
        assert self.read() == "PONG"
