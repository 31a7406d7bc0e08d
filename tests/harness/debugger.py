# SPDX-License-Identifier: MIT
"""Real gdb on a trace, and a bare client of the protocol."""
import re
import subprocess

from harness import BUILD, TIPTOE, run

MARK = "@@ "
SANITIZED = BUILD / "unit" / "tiptoe"


def gdb_arguments(commands):
    return ["-nx", "-batch", *(word for command in commands
                               for word in ("-ex", f"echo {MARK}\\n", "-ex", command))]


def answers(result, commands):
    assert "Sanitizer" not in result.stdout and "runtime error" not in result.stdout, result.stdout
    _, *parts = re.sub(r"\[Inferior 1 .* detached\]\n$", "", result.stdout).split(f"{MARK}\n")
    assert len(parts) == len(commands), result.stdout
    print(*(f"(gdb) {command}\n{part}" for command, part in zip(commands, parts)), sep="")
    return parts


def replay(path, *commands, options=(), program=TIPTOE):
    """What gdb says to each command."""
    return answers(run(program, "replay", path, *options, "--", *gdb_arguments(commands),
                       stderr=subprocess.STDOUT), commands)


def plain_gdb(path, *commands):
    """The same without our script, over a pipe."""
    return answers(run("gdb-multiarch", "-ex", f"target remote | {TIPTOE} gdbserver {path}",
                       *gdb_arguments(commands), stderr=subprocess.STDOUT), commands)


def moment(text):
    """From the answer to `when`."""
    return int(re.search(r"^Before instruction (\d+) of", text, re.M)[1])


def functions_in(backtrace):
    return re.findall(r"^#\d+ +(?:0x\w+ (?:\[PAC\] )?in )?(\S+) \(", backtrace, re.M)


def framed(body):
    return b"$%s#%02x" % (body, sum(body) % 256)


class Client:
    def __init__(self, reader, writer, features="multiprocess+;swbreak+;hwbreak+"):
        self.reader, self.writer, self.output = reader, writer, ""
        self.features = self.ask(f"qSupported:{features}").split(";")

    def send(self, data):
        self.writer.write(data)
        self.writer.flush()

    def receive(self):
        """The next reply's bytes. What is meant for the console goes to `output`."""
        data = b""
        while not re.search(rb"#..$", data[-3:]):
            data += self.reader.read(1) or b"$the server has gone#00"
        packet = data[data.index(b"$"):]
        assert packet == framed(packet[1:-3])
        if not re.fullmatch(rb"O([0-9a-f]{2})+", packet[1:-3]):
            return re.sub(rb"}(.)", lambda m: bytes([m[1][0] ^ 0x20]), packet[1:-3], flags=re.S)
        self.output += bytes.fromhex(packet[2:-3].decode()).decode()
        return self.receive()

    def ask(self, request):
        self.send(framed(request.encode()))
        return self.receive().decode("latin-1")

    def monitor(self, command):
        self.output = ""
        assert self.ask(f"qRcmd,{command.encode().hex()}") == "OK"
        return self.output

    @property
    def n(self):
        text = self.monitor("when")
        return int(re.search(r"of (\d+)", text)[1]) if text.startswith("After") else moment(text)

    def open(self, path, flags=0):
        return self.ask(f"vFile:open:{str(path).encode().hex()},{flags:x},0")

    def read_file(self, path):
        fd, data = self.open(path)[1:], ""
        while piece := self.ask(f"vFile:pread:{fd},8000,{len(data):x}").split(";", 1)[1]:
            data += piece
        assert self.ask(f"vFile:close:{fd}") == "F0"
        return data.encode("latin-1")


class Server(Client):
    """A client with a server of its own, which must end well."""

    def __init__(self, path, *options, **keys):
        self.process = subprocess.Popen([SANITIZED, "gdbserver", path, *map(str, options)],
                                        stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        super().__init__(self.process.stdout, self.process.stdin, **keys)

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self.process.communicate()
        assert self.process.returncode == 0
