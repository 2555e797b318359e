"""Each case runs in an interpreter of its own, with the agent's sources served from a bundle as they are on a host."""

import json
import os
import subprocess
import sys

import pytest

from remote_agent import boot, compiling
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
foreseen = list(compiling.imports_of([sys.argv[2]], bundle.get_source, set(bundle.names) - set(sys.modules)))
{before}
with compiling.compiling_ahead([sys.argv[2]], bundle):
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
    result = subprocess.run(argv, input=bundle._packed(True, None, is_here), capture_output=True, timeout=60)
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


def test_what_has_arrived_is_compiled_during_the_wait_for_the_rest(monkeypatch):
    sources = {"remote_agent.a": "\nfrom remote_agent import b\n", "remote_agent.b": f"# {os.urandom(200).hex()}"}
    packed = boot.pack(sources, {}, level=1)
    arriving, (outlet, inlet) = boot.Bundle(packed[:-100], len(packed)), os.pipe()
    arriving.expect_rest_on(outlet)
    compile_ahead = arriving.compile_ahead
    monkeypatch.setattr(arriving, "compile_ahead", lambda name: (compile_ahead(name), os.write(inlet, packed[-100:])))
    os.set_blocking(outlet, False)  # so that a wait with nothing compiled fails, and does not hang

    assert compiling._left_once_they_arrive(["remote_agent.a"], arriving) == ["remote_agent.b"]
    assert list(arriving.compiled) == ["remote_agent.a"]
    os.close(outlet)
    os.close(inlet)
