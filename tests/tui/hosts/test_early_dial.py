"""Only a process that has not yet imported asyncssh dials early, so most of these start one."""

import asyncio
import socket
import subprocess
import sys

import pytest

from tests.support.sshd import Sshd, free_port
from tests.support.waiting import wait_for
from tui.hosts.early_dial import EarlyDial, is_plainly_known
from tui.hosts.ssh_config import SshConfig

# The import of asyncssh is held up until a connection is being made, so that a late dial would never come.
_DIALLING_FIRST = """
import sys, threading
dialled = threading.Event()
def hook(event, about):
    if event == "socket.connect": dialled.set()
    if event == "import" and about[0] == "asyncssh" and not dialled.wait(30): sys.exit("it did not dial")
sys.addaudithook(hook)
from tui.cli.main import main
main()
"""


def run(*arguments, program="from tui.cli.main import main; main()"):
    return subprocess.run([sys.executable, "-c", program, *map(str, arguments)], capture_output=True, text=True)


@pytest.fixture
def server(tmp_path):
    with Sshd(tmp_path / "sshd", "LogLevel VERBOSE") as sshd:
        yield sshd


def connections_to(server):
    return (server.folder / "sshd.log").read_text().count("Connection from")


def test_the_host_is_called_before_the_client_is_imported_and_that_call_is_the_only_one(server):
    result = run("doctor", *server.options, program=_DIALLING_FIRST)
    assert "built-in SSH" in result.stdout, result.stderr
    assert connections_to(server) == 1


def test_a_host_that_is_left_to_ssh_gets_no_needless_call(server):
    server.config.write_text(server.client_config("StrictHostKeyChecking no", "UserKnownHostsFile /dev/null"))
    assert "system ssh" in run("doctor", *server.options).stdout
    assert connections_to(server) == 1


def test_a_changed_host_key_is_refused_all_the_same(server):
    server.known_hosts.write_text(f"[127.0.0.1]:{server.port} {server.authorized_keys.read_text()}")
    result = run("gpus", *server.options, program=_DIALLING_FIRST)
    assert (result.returncode, "the host key has CHANGED" in result.stderr) == (4, True)


def test_a_closed_port_is_named(server):
    port = free_port()
    server.config.write_text(server.client_config(port=port))
    result = run("gpus", *server.options, program=_DIALLING_FIRST)
    assert (result.returncode, f"port {port}: connection refused." in result.stderr) == (4, True)


def test_a_call_that_is_never_answered_does_not_keep_the_command_from_ending(server):
    with socket.create_server(("127.0.0.1", 0), backlog=0) as full, socket.create_connection(full.getsockname()):
        server.config.write_text(server.client_config("ConnectTimeout 1", port=full.getsockname()[1]))
        result = run("gpus", *server.options, program=_DIALLING_FIRST)
    assert (result.returncode, ": timed out." in result.stderr) == (4, True)


def test_the_greeting_goes_once_and_a_call_that_is_not_taken_is_hung_up():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        config = SshConfig("box", {"hostname": ["127.0.0.1"], "port": [str(listener.getsockname()[1])]})
        with asyncio.run(EarlyDial(config).take()) as taken:
            for _ in range(2):
                taken.send(b"SSH-2.0-andon\r\n")
        untaken = EarlyDial(config)
        wait_for(untaken._call.done)
        untaken.close()
        for times in (2, 1):
            with listener.accept()[0] as call, call.makefile("rb") as said:
                assert said.read() == times * b"SSH-2.0-andon\r\n"


@pytest.mark.parametrize(
    ("lines", "is_known"),
    [
        ("other,[box]:2222 {key}", True),
        ("\n# remark\n|1|broken|line|here {key}\n{hashed}", True),
        ("box {key}", False),
        ("[box]:2222 {key}\ngarbage", False),
        ("[box]:2222 {key}\n@revoked * {key}", False),
        ("@cert-authority * {key}", False),
    ],
)
def test_the_forecast_of_which_client_will_be_used(server, tmp_path, lines, is_known):
    file = tmp_path / "known"
    file.write_text(f"[box]:2222 {server.host_key}")
    subprocess.run(["ssh-keygen", "-H", "-f", file], check=True, capture_output=True)
    file.write_text(lines.format(key=server.host_key.strip(), hashed=file.read_text()))
    values = {"hostname": ["Box"], "port": ["2222"], "userknownhostsfile": [f"{tmp_path}/absent {file}"]}
    assert is_plainly_known(SshConfig("box", values)) is is_known
    assert not is_plainly_known(SshConfig("box", values | {"hostname": ["elsewhere"]}))


@pytest.mark.parametrize("change", ["socket.TCP_QUICKACK = 9999", "vars(socket).pop('TCP_QUICKACK', None)"])
def test_a_system_that_cannot_acknowledge_at_once_connects_all_the_same(server, change):
    result = run("doctor", *server.options, program=f"import socket; {change}{_DIALLING_FIRST}")
    assert "built-in SSH" in result.stdout, result.stderr
