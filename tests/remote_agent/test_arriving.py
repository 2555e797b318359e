"""An agent that starts while its sources are still on their way. Each test holds the end of them back."""

import contextlib
import json
import os
import subprocess
import sys

import psutil
import pytest

from remote_agent import boot
from remote_agent.expected import CHECK, WATCH
from remote_agent.protocol.processes import TableDelta, WatchProcesses
from remote_agent.protocol.samples import CheckRun, RunSpec, RunStatus
from remote_agent.protocol.session import Hello, Settings
from remote_agent.rpc.calls import read_messages
from tests.support.waiting import wait_for
from tui.hosts import bundle

_HELD_BACK = 300_000  # bytes, which is nearly half of the agent


@contextlib.contextmanager
def started(preamble, held_back, python=sys.executable):
    pipe = subprocess.PIPE
    with subprocess.Popen([python, *boot.ARGUMENTS], stdin=pipe, stdout=pipe, stderr=pipe) as agent:
        try:
            assert os.read(agent.stdout.fileno(), len(boot.READY)) == boot.READY
            assert os.read(agent.stdout.fileno(), 1) == b"\n"
            send(agent, preamble[:-held_back])
            yield agent
        finally:
            agent.kill()


def send(agent, data):
    agent.stdin.write(data)
    agent.stdin.flush()


def replies_of(agent):
    return read_messages(agent.stdout.fileno(), patience=30)


def test_the_first_request_is_answered_early_and_the_greeting_waits_for_the_last_byte(python38, lab):
    preamble = bundle.preamble(Settings(scope=lab.job().pid, expected=WATCH), first=WatchProcesses(0.05))
    for python in (sys.executable, python38):
        with started(preamble, _HELD_BACK, python) as agent:
            replies = replies_of(agent)
            assert [(number, type(reply)) for number, reply in (next(replies), next(replies))] == 2 * [(1, TableDelta)]
            send(agent, preamble[-_HELD_BACK:-1])
            assert {type(next(replies)[1]) for _ in range(3)} == {TableDelta}
            send(agent, preamble[-1:])
            assert any(isinstance(reply, Hello) for _, reply in replies)


def test_a_worker_that_was_forked_early_gets_the_modules_that_came_later(tmp_path):
    (tmp_path / "table.csv").write_text("prompt,response\nWhy?,Because.\nHow?,Like this.\n")
    preamble = bundle.preamble(Settings(expected=CHECK), first=CheckRun(RunSpec((str(tmp_path / "table.csv"),))))
    held_back = len(preamble) // 2
    with started(preamble, held_back) as agent:
        wait_for(psutil.Process(agent.pid).children)
        send(agent, preamble[-held_back:])
        status = next(reply for _, reply in replies_of(agent) if isinstance(reply, RunStatus))
    assert status.files[0].samples == 2


@pytest.mark.parametrize("held_back", [1, _HELD_BACK])
def test_an_agent_that_is_cut_off_on_its_way_ends_with_its_worker_and_never_greets(held_back):
    with started(bundle.preamble(Settings(expected=WATCH)), held_back) as agent:
        (worker,) = wait_for(psutil.Process(agent.pid).children)
        said, complaints = agent.communicate()
    assert (agent.returncode, said, b"the connection closed" in complaints) == (1, b"", True)
    wait_for(lambda: not worker.is_running() or worker.status() == psutil.STATUS_ZOMBIE)


@pytest.mark.parametrize("held_back", [1, _HELD_BACK, 550_000])
def test_so_does_one_whose_link_falls_silent(held_back):
    preamble = bundle.preamble(Settings(expected=WATCH), first=WatchProcesses())
    with started(preamble.replace(b"_LEASE = 45.0", b"_LEASE = 3.0"), held_back) as agent:
        (worker,) = wait_for(psutil.Process(agent.pid).children)
        assert (agent.wait(30), b"fell silent" in agent.stderr.read()) == (1, True)
    wait_for(lambda: not worker.is_running() or worker.status() == psutil.STATUS_ZOMBIE)


def role(body, starts_early):
    sources = {"role": f"import os\ndef main(incoming, outgoing, bundle, argument):\n{body}"}
    sources["last"] = f"word = {os.urandom(200).hex()!r}"
    with open(boot.__file__) as file:
        return boot.preamble(file.read(), boot.pack(sources, {}, level=1), "role", b"served", starts_early)


@pytest.mark.parametrize(("starts_early", "expected"), [(True, b"served"), (False, b"")])
def test_only_a_role_that_may_start_early_does(starts_early, expected):
    with started(role(" os.write(outgoing, argument)", starts_early), 100) as agent:
        assert agent.communicate()[0] == expected


_FORKING = """
 if os.fork() == 0:
  try: import last
  except ImportError: os.write(outgoing, b"refused\\n")
  os._exit(0)
 os.wait()
 import last
 os.write(outgoing, b"%d" % len(last.word))
"""


def test_a_fork_takes_none_of_the_bytes_that_its_parent_is_waiting_for():
    preamble = role(_FORKING, starts_early=True)
    with started(preamble, 100) as agent:
        assert os.read(agent.stdout.fileno(), 100) == b"refused\n"
        assert agent.communicate(preamble[-100:])[0] == b"400"


_IMPORTING = """
import importlib, json, sys, types
boot = sys.modules["remote_agent.boot"] = types.ModuleType("boot")
exec(open(sys.argv[1]).read(), vars(boot))
bundle = boot.Bundle(sys.stdin.buffer.read())
sys.meta_path.insert(0, bundle)
from remote_agent import compiling, core, expected
from remote_agent.samples.serving import worker
core.hello()
for name in (*expected.WORKER_MODULES[sys.argv[2]], *sys.argv[3:]):
    importlib.import_module(name)
print(json.dumps(list(sys.modules)))
"""


@pytest.mark.parametrize(("expected", "besides"), [(CHECK, []), (WATCH, ["remote_agent.processes.deltas"])])
def test_all_that_is_imported_for_an_expected_request_travels_before_anything_else(expected, besides):
    argv = [sys.executable, "-I", "-B", "-c", _IMPORTING, boot.__file__, expected, *besides]
    packed = bundle._packed(True, None, False, expected)
    imported = set(json.loads(subprocess.run(argv, input=packed, capture_output=True, check=True).stdout))
    names = boot.Bundle(packed).names
    last = max(at for at, name in enumerate(names) if name.removesuffix(".__init__") in imported)
    assert last > 100
    assert [name for name in names[:last] if name not in imported and not name.endswith(".__init__")] == []
