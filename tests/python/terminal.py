"""Runs commands on pseudo-terminals."""

import contextlib
import os
import pty
import select
import subprocess
import termios
import time

import psutil


class Terminal:
    """The controlling terminal of a command, with job control."""

    def __init__(self, *command, env=None):
        self.fd, theirs = pty.openpty()
        self.process = psutil.Popen(
            ["setsid", "--ctty", *command], stdin=theirs, stdout=theirs, stderr=theirs, env=env
        )
        os.close(theirs)
        self.unread = b""

    def type(self, keys):
        os.write(self.fd, keys.encode())

    def expect(self, text):
        deadline = time.monotonic() + 60
        while text.encode() not in self.unread:
            ready, _, _ = select.select([self.fd], [], [], max(deadline - time.monotonic(), 0))
            assert ready, f"{text!r} did not appear in {self.unread!r}"
            self.unread += os.read(self.fd, 4096)
        self.unread = self.unread.partition(text.encode())[2]

    def close(self):
        if self.process.poll() is None:
            self.process.kill()
        self.process.wait()
        os.close(self.fd)


def run_in_terminal(command, columns=100, **options):
    """Returns its stdout, and all that the terminal was sent."""
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (24, columns))
    env = {**os.environ, "TERM": "xterm"}
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=theirs, env=env, **options
    ) as child:
        os.close(theirs)
        sent = read_until_closed(ours)
        return child.stdout.read().decode(), sent


def read_until_closed(terminal):
    sent = b""
    with contextlib.suppress(OSError), open(terminal, "rb", buffering=0) as file:
        while more := file.read(4096):
            sent += more
    return sent.decode()


def screen(sent):
    """The lines that stay in view."""
    return [line.rpartition("\r\x1b[K")[2] for line in sent.split("\r\n")[:-1]]
