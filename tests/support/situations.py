"""Jobs that are hard to stop, and hosts that make it harder. A body is for ``Lab.job``; a via is for ``--via``."""

import contextlib
import os
import pty
import shlex
import subprocess
import sys

import psutil

from tests.support import needs
from tests.support.lab import is_running
from tests.support.waiting import wait_for

NOBODY = 65534
DEAF = "signal.signal(signal.SIGTERM, signal.SIG_IGN); idle()"
# On TERM it goes on until the mark "drained" appears.
DRAINING = """
    def drain(*_):
        mark("draining")
        while not os.path.exists("drained"):
            time.sleep(0.01)
        sys.exit(0)
    signal.signal(signal.SIGTERM, drain)
    idle()
"""
# Once it has drained, its worker is left behind, and only an agent that is still at work will end that.
LEAVING_A_WORKER = f"""
    out = open("raw.jsonl", "a")
    mark("worker", subprocess.Popen(["sleep", "600"]).pid){DRAINING}"""
DEAD_LEADER = """
    import ctypes, threading
    def work():
        while open("/proc/self/stat").read().rpartition(") ")[2][0] != "Z":
            time.sleep(0.01)
        idle()
    threading.Thread(target=work).start()
    ctypes.CDLL(None).pthread_exit(None)
"""
# What an old container runtime's seccomp profile does: EPERM for pidfd_send_signal and pidfd_open.
_WITHOUT_PIDFD = """
    import ctypes, struct
    LOAD_NUMBER, IF_EQUAL, RETURN, ALLOW, EPERM = 0x20, 0x15, 0x06, 0x7FFF0000, 0x50001
    steps = [(LOAD_NUMBER, 0, 0, 0), (IF_EQUAL, 2, 0, 424), (IF_EQUAL, 1, 0, 434)]
    steps += [(RETURN, 0, 0, ALLOW), (RETURN, 0, 0, EPERM)]
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in steps))
    prctl, word = ctypes.CDLL(None).prctl, ctypes.c_ulong
    NO_NEW_PRIVILEGES, SET_SECCOMP, FILTER = 38, 22, 2
    assert prctl(NO_NEW_PRIVILEGES, word(1), word(0), word(0), word(0)) == 0
    assert prctl(SET_SECCOMP, word(FILTER), struct.pack("HP", len(steps), ctypes.addressof(code))) == 0
    os.execvp(sys.argv[1], sys.argv[1:])
"""


def without_pidfd(lab):
    return [sys.executable, str(lab.folder / lab.script(_WITHOUT_PIDFD, "seccomp.py"))]


def as_nobody():
    """An ordinary user, except that it can read an interpreter that is installed in root's home."""
    needs.root()
    identity = (f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups")
    return [needs.program("setpriv"), *identity, "--inh-caps=+dac_read_search", "--ambient-caps=+dac_read_search"]


def in_container(lab, body):
    """A PID namespace whose PID 1 runs the body in the lab, and there calls ``agent()`` to start the agent."""
    start = f"os.chdir({str(lab.folder)!r})\ndef agent(): return subprocess.Popen(sys.argv[1:])\n"
    init = lab.folder / lab.script(body, "init.py")
    init.write_text(init.read_text().replace("def mark(", f"{start}def mark(", 1))
    return [*needs.namespaces("-pf", "--mount-proc"), sys.executable, str(init)]


def see_the_stop_finish(lab):
    """For a job that is LEAVING_A_WORKER, and has had its TERM."""
    worker = int(lab.wait_for_mark("worker"))
    assert is_running(worker)
    (lab.folder / "drained").touch()
    wait_for(lambda: not is_running(worker), "the worker to be stopped")


def via(*commands):
    return shlex.join(word for command in commands for word in command)


def python(script, *arguments):
    """The shell command that runs a lab's script."""
    return shlex.join([sys.executable, script, *arguments])


def children_of(pid, count):
    """The PIDs of its children, once there are that many."""
    return wait_for(
        lambda: len(found := psutil.Process(pid).children()) >= count and sorted(child.pid for child in found),
        f"{count} children",
    )


@contextlib.contextmanager
def prompt(lab):
    """An interactive bash on a terminal of its own, and a function that types a line at it."""
    keyboard, terminal = pty.openpty()
    shell = lab.start(
        *(needs.program("setsid"), "-c", "bash", "--norc", "-i"),
        stdin=terminal,
        stdout=terminal,
        stderr=terminal,
        start_new_session=False,
        env={**os.environ, "HISTFILE": ""},
    )
    os.close(terminal)
    wait_for(lambda: psutil.Process(shell.pid).name() == "bash", "the shell")
    try:
        yield shell, lambda line: os.write(keyboard, f"{line}\n".encode())
    finally:
        os.close(keyboard)


@contextlib.contextmanager
def tmux_pane(lab, *argv):
    """A tmux server whose one pane runs the command itself. Gives the server's PID."""
    tmux = [needs.program("tmux"), "-L", lab.token.replace("job", "andon-"), "-f", "/dev/null"]
    started = lab.start(*tmux, "new", "-d", "-P", "-F", "#{pid}", *argv, stdout=subprocess.PIPE)
    try:
        yield int(started.communicate()[0])
    finally:
        lab.start(*tmux, "kill-server").wait()
