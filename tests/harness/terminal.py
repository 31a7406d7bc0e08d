# SPDX-License-Identifier: MIT
"""The viewer in tmux, as its user sees it."""
import os
import re
import shlex
import time

from harness import TIPTOE, run, succeeded

PATIENCE = 60


class Terminal:
    """When the viewer has ended, the shell says its status, and whether the modes are as before."""

    def __init__(self, directory, *args, size=(80, 24), program=TIPTOE, **environment):
        self.socket = ["tmux", "-u", "-f", "/dev/null", "-L", f"tiptoe-{os.getpid()}-{id(self)}"]
        command = shlex.join([str(word) for word in (program, "view", *args)])
        script = 'modes=$(stty -g); ' \
            f'sh -c {shlex.quote("echo $$ >pid; TERM=xterm-256color exec " + command)}; ' \
            'echo "status $?"; [ "$modes" = "$(stty -g)" ] && echo restored; sleep 600'
        self.directory = directory
        succeeded(run(*self.socket, "new-session", "-d", "-x", size[0], "-y", size[1], "sh", "-c",
                      script, cwd=directory,
                      env={**os.environ, "LC_ALL": "C.UTF-8", "NO_COLOR": "", **environment}))

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.tmux("kill-server")

    def tmux(self, *args):
        return succeeded(run(*self.socket, *args)).stdout

    def screen(self, *options):
        return self.tmux("capture-pane", "-p", *options)

    def expect(self, pattern):
        deadline = time.monotonic() + PATIENCE
        while not (match := re.search(pattern, screen := self.screen(), re.M)):
            assert time.monotonic() < deadline, f"{pattern}\nis not on\n{screen}"
            time.sleep(0.02)
        return match

    def press(self, *keys, then):
        """Each is tmux's name for a key, or else text. Returns the match of `then`."""
        self.tmux("send-keys", "--", *(key.replace(";", r"\;") for key in keys))
        return self.expect(then)

    def reach(self, n, *keys):
        self.press(*keys, then=rf"instruction {n} of \d+,")

    def click(self, line, column, button=0):
        event = f"\033[<{button};{column + 1};{line + 1}"
        self.tmux("send-keys", "-l", f"{event}M" if button else f"{event}M{event}m")
