"""The console on a real terminal, over hosts that ask, answer late or refuse."""

import shlex
import socket
import sys

import pytest

from tests.support import needs
from tests.support.sshd import free_port, make_key
from tests.support.terminal import Terminal
from tests.support.waiting import wait_for

# Textual queues 30 writes for a suspended terminal before it blocks. With room for one, the test need not wait for 30.
CRAMPED = "import textual.drivers._writer_thread as w; w.MAX_QUEUED_WRITES = 1; import tui.__main__"


@pytest.fixture
def alone():
    """A --via under which the console finds no job or server but the test's own."""
    return shlex.join(needs.namespaces("-pf", "--mount-proc"))


@pytest.mark.parametrize("client", ["auto", "system"])
def test_a_host_that_asks_beside_a_silent_one_and_r_to_log_in_again(sshd, tmp_path, alone, client):
    with sshd.authorized_keys.open("a") as keys:
        keys.write(make_key(tmp_path / "locked", "open sesame"))
    with socket.create_server(("127.0.0.1", 0)) as silent:
        locked = sshd.client_config("NumberOfPasswordPrompts 1", names="locked")
        (tmp_path / "config").write_text(
            locked.replace(str(sshd.key), f"{tmp_path}/locked")
            + sshd.client_config(names="silent", port=silent.getsockname()[1])
            + sshd.client_config()
        )
        console = [
            sys.executable,
            "-c",
            CRAMPED,
            "locked",
            "silent",
            "box",
            "-F",
            "config",
            "--ssh",
            client,
            "--via",
            alone,
        ]
        with Terminal(console, tmp_path, (140, 20), COLUMNS="140", LINES="20") as terminal:
            # On a slow machine the console may open before the host asks.
            wait_for(lambda: "assphrase for" in terminal.text or "3 hosts" in terminal.text)
            asked = terminal.text.count("assphrase for")
            terminal.press(*["Enter"] * asked)
            terminal.sees("3 hosts", "◌ connecting", "Press R to log in", "no samples")
            terminal.press("R")
            wait_for(lambda: terminal.text.count("assphrase for") > asked, lambda: terminal.text)
            silent.settimeout(30)
            for _ in range(3 if client == "auto" else 0):  # other hosts go on changing behind the question
                silent.accept()[0].close()
            terminal.press("open sesame", "Enter")
            wait_for(lambda: terminal.text.count("no samples") == 2, lambda: terminal.text)
            terminal.press("q")
            terminal.sees("exit 0")
            assert "Traceback" not in terminal.text


def test_without_a_terminal_the_console_is_refused_in_one_line(sshd, andon):
    result = andon(f"box:{free_port()}", f"box:{free_port()}", "-F", sshd.config)
    assert (result.code, result.err.count("\n")) == (2, 1)
