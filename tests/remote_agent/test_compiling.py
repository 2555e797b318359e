"""Each case runs in an interpreter of its own, with the agent's sources served from a bundle as they are on a host."""

import json
import os
import subprocess
import sys

import pytest

from remote_agent import boot
from remote_agent.routes import ROUTES
from tui.hosts import bundle

MODULE = "remote_agent.samples.serving.passes"
_PROGRAM = """
import json, os, select, signal, sys, types
boot = sys.modules["remote_agent.boot"] = types.ModuleType("boot")
exec(open(sys.argv[1]).read(), vars(boot))
bundle = boot.Bundle(sys.stdin.buffer.read())
sys.meta_path.insert(0, bundle)
os.sched_getaffinity = lambda pid: range(2)
from remote_agent import compiling
compiled, forks, fork = [], [], os.fork
sys.addaudithook(lambda event, about: event == "compile" and str(about[1]).startswith("<remote") and compiled.append(about[1][1:-1]))
os.fork = lambda: forks.append(fork()) or forks[-1]
foreseen = list(compiling.imports_of(sys.argv[2], bundle.get_source, set(sys.modules)))
{before}
with compiling.compiling_ahead(sys.argv[2], bundle):
    {meanwhile}
    __import__(sys.argv[2])
assert callable(sys.modules[sys.argv[2]].check)
left = [pid for pid in forks if os.path.exists(f"/proc/{{pid}}")]
print(json.dumps(dict(compiled=compiled, foreseen=foreseen, forks=len(forks), left=left)))
"""  # noqa: E501
_WAIT_FOR_SOME = "select.select([bundle.collect.__self__._outlet], [], [])"


def imported(before="", meanwhile="", python=sys.executable, is_here=False):
    program = _PROGRAM.format(before=before, meanwhile=meanwhile)
    argv = [python, "-I", "-B", "-c", program, boot.__file__, MODULE]
    result = subprocess.run(argv, input=bundle._packed(True, None, is_here).data, capture_output=True, timeout=60)
    assert result.returncode == 0, result.stderr.decode()
    outcome = json.loads(result.stdout)
    assert outcome["left"] == []
    return outcome


def test_nearly_all_that_is_compiled_is_foreseen_and_one_core_forks_nothing():
    outcome = imported(before="os.sched_getaffinity = lambda pid: [0]")
    assert outcome["forks"] == 0
    assert set(outcome["foreseen"]) <= set(outcome["compiled"])
    assert len(outcome["foreseen"]) > 0.8 * len(outcome["compiled"]) > 40


def test_what_the_fork_has_compiled_is_not_compiled_again(python38):
    for python in (sys.executable, python38):
        outcome = imported(meanwhile=_WAIT_FOR_SOME, python=python)
        assert outcome["foreseen"][-1] not in outcome["compiled"]


@pytest.mark.parametrize("name", ["SIGSTOP", "SIGKILL"])
def test_a_fork_that_is_stopped_or_killed_holds_nothing_up(name):
    assert imported(meanwhile=f"os.kill(forks[0], signal.{name})")["forks"] == 1


def test_where_no_process_can_be_started_it_compiles_everything_itself():
    outcome = imported(before="def refuse(): raise BlockingIOError\nos.fork = refuse")
    assert set(outcome["foreseen"]) <= set(outcome["compiled"])


def test_installed_sources_need_no_fork():
    assert imported(is_here=True)["forks"] == 0


_NOISY = "x = 1\nwarned = x is 1\n"  # it is named on stderr each time that it is compiled
_ROLE = "import os, noisy\ndef main(incoming, outgoing, bundle, argument): os.write(outgoing, argument * noisy.x)"


def arriving(python):
    sources = {"noisy": _NOISY, "role": _ROLE, "last": f"# {os.urandom(200).hex()}"}
    with open(boot.__file__) as file:
        preamble = boot.preamble(file.read(), boot.pack(sources, {}, level=1), "role", b"served", first=2)
    pipe = subprocess.PIPE
    agent = subprocess.Popen([python, "-u", *boot.ARGUMENTS], stdin=pipe, stdout=pipe, stderr=pipe, bufsize=0)
    agent.stdin.write(preamble[:-100])
    assert b"<noisy>" in agent.stderr.readline()
    return agent, preamble[-100:]


def test_the_first_modules_are_compiled_while_the_last_are_on_their_way_and_only_then(python38):
    for python in (sys.executable, python38):
        agent, rest = arriving(python)
        said, complaints = agent.communicate(rest)
        assert (agent.returncode, said.split()[-1], b"<noisy>" in complaints) == (0, b"served", False)


def test_an_agent_that_is_cut_off_on_its_way_runs_nothing():
    agent, _ = arriving(sys.executable)
    said, complaints = agent.communicate()
    assert (agent.returncode, said.split(), b"the connection closed" in complaints) == (1, [boot.READY], True)


@pytest.mark.parametrize("expected", [None, "samples.CheckRun", "samples.WatchRun"])
def test_what_an_expected_request_needs_travels_first(expected):
    packed = bundle._packed(True, None)
    first = boot.Bundle(packed.data).names[: packed.first[expected]]
    assert "remote_agent.core" in first and "pynvml" not in first
    assert ROUTES[expected or "processes.ListJobs"].module in first
    assert ("remote_agent.samples.reader" in first) == bool(expected)
    assert {f"remote_agent.{root}" for root in bundle._NEEDED_AT_ONCE[expected]} <= set(first)
