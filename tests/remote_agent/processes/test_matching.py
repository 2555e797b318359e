import subprocess
import sys

import psutil
import pytest

from remote_agent.protocol.session import Refusal
from tests.support import needs
from tests.support.control import Control, jobs, reasons
from tests.support.situations import DEAD_LEADER, children_of, prompt, python, tmux_pane
from tests.support.waiting import wait_for

MENTION, WRAPPER = "only mentions it", "a wrapper: it only starts the command"
SHELL = "a shell: the name is in its command text"
LAUNCHER = """
    for rank in range(2):
        subprocess.Popen([sys.executable, "-u", sys.argv[-1]], start_new_session=True)
    idle()
"""


def plan(*arguments, **selection):
    return Control().plan(*arguments, **selection)


def test_every_way_of_running_a_script_matches(lab):
    script = lab.script()
    program = lab.folder / f"{lab.token}_tool"
    program.write_text(f"#!{sys.executable}\n{(lab.folder / script).read_text()}")
    program.chmod(0o755)
    (lab.folder / f"{lab.token}.sh").write_text("touch ready-$$; read line")
    started = [
        lab.start(sys.executable, "-u", "-X", "utf8", "-W", "ignore", script),
        lab.start(sys.executable, "-um", lab.token),
        lab.start(program),
        lab.start("bash", "-eo", "pipefail", f"{lab.token}.sh", stdin=subprocess.PIPE),
        lab.start("bash", "-c", f"cd .; {python(script)}"),
        lab.start("env", "A=1", "nice", "nohup", sys.executable, script, stderr=subprocess.DEVNULL),
    ]
    lab.wait_until_ready(len(started))
    assert jobs(plan(lab.token)) == {process.pid: set() for process in started}


@pytest.mark.parametrize("mode", ["name", "regex", "space"])
def test_what_only_mentions_or_wraps_it_is_left_out_with_the_reason(lab, mode):
    script = lab.script()
    held = {"stdin": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    words = f"{script} --fast"
    (lab.folder / words).touch()
    # The real uv and conda would make environments. These have their names and shapes, and wait as they do.
    (lab.folder / "uv").symlink_to(needs.program("timeout"))
    conda = lab.script("subprocess.run(sys.argv[2:])", "conda")
    expected = {
        lab.start("tail", "-f", words).pid: MENTION,
        lab.start("tee", "-a", words, **held).pid: MENTION,
        lab.start("grep", words, **held).pid: MENTION,
        lab.start(needs.program("vim"), "-u", "NONE", "-n", "-es", words, **held).pid: MENTION,
        lab.start(needs.program("watch"), "-n", "99", "-x", "true", words, env={"TERM": "vt100"}, **held).pid: MENTION,
        lab.start("bash", "-c", f"{python(script, '--fast')}; echo done").pid: SHELL,
        lab.start("timeout", "99", sys.executable, script, "--fast").pid: WRAPPER,
        lab.start("./uv", "99", sys.executable, script, "--fast").pid: WRAPPER,
        lab.start(sys.executable, conda, "run", sys.executable, script, "--fast").pid: WRAPPER,
    }
    outer = lab.start("bash", "-c", f"(read line; echo {words}); echo done", **held)
    expected |= {outer.pid: SHELL, children_of(outer.pid, 1)[0]: SHELL}
    runners = lab.wait_until_ready(4)

    found = plan(words if mode == "space" else lab.token, regex=mode == "regex")

    assert jobs(found) == {pid: set() for pid in runners}
    assert reasons(found).items() >= expected.items()


def test_arguments_count_only_with_a_space_or_a_regex(lab):
    job = lab.job("idle()", "--tag", lab.token, name="other.py")
    assert reasons(plan(lab.token)) == {job.pid: "only has it in its arguments or its path"}
    assert jobs(plan(f"other.py --tag {lab.token}")) == {job.pid: set()}
    assert jobs(plan(f"tag.{lab.token}$", regex=True)) == {job.pid: set()}


def test_a_folder_counts_only_in_a_pattern_with_a_slash(lab):
    (lab.folder / lab.token).mkdir()
    (lab.folder / lab.token / "main.py").symlink_to(lab.folder / lab.script(name="main.py"))
    job = lab.start(sys.executable, f"{lab.token}/main.py")
    lab.wait_until_ready(1)
    assert jobs(plan(lab.token)) == {}
    assert jobs(plan(f"{lab.token}/main")) == {job.pid: set()}


def test_case_matters_only_in_a_pattern_with_a_capital(lab):
    job = lab.job(name=f"{lab.token}_Run.py")
    assert [job.pid in jobs(plan(f"{lab.token}_{end}")) for end in ("run", "Run", "RUN")] == [True, True, False]


@pytest.mark.parametrize(("pattern", "regex"), [("", False), (" \t", False), (".*", True), ("x|", True), ("(", True)])
def test_a_pattern_that_is_empty_or_broken_is_refused(pattern, regex):
    with pytest.raises(Refusal, match="The pattern"):
        plan(pattern, regex=regex)


@pytest.mark.parametrize("launcher", [("torchrun", "--nproc-per-node=2"), ("accelerate", "launch")])
def test_a_script_under_a_launcher_is_one_job(lab, launcher):
    root = lab.job(LAUNCHER, launcher[1], lab.script(), name=launcher[0])
    ranks = set(lab.wait_until_ready(3)) - {root.pid}
    assert jobs(plan(lab.token)) == {root.pid: ranks}


def test_a_job_does_not_rise_to_any_other_parent(lab):
    driver = lab.job(LAUNCHER, lab.script(), name="driver.py")
    assert set(jobs(plan(lab.token))) == set(lab.wait_until_ready(3)) - {driver.pid}


def test_a_renamed_worker_leads_to_its_server_unless_it_is_named_by_pid(lab):
    body = f"""
        from setproctitle import setproctitle
        for title in ("sglang::scheduler_{lab.token}", "sglang::detokenizer"):
            if not os.fork():
                os.setsid(); setproctitle(title); idle()
        idle()
    """
    server = lab.job(body, name="sglang.launch_server")
    workers = set(lab.wait_until_ready(3)) - {server.pid}
    assert jobs(plan(f"scheduler_{lab.token}")) == {server.pid: workers}
    assert jobs(plan(pid=min(workers))) == {min(workers): set()}


def test_a_dead_leader_with_live_threads_is_found_and_a_zombie_is_not(lab):
    job = lab.job(DEAD_LEADER)
    zombie = lab.job()
    zombie.kill()
    wait_for(lambda: psutil.Process(zombie.pid).status() == psutil.STATUS_ZOMBIE)
    (found,) = plan(lab.token).jobs
    assert (found.root.pid, found.cwd) == (job.pid, str(lab.folder))
    assert found.root.state in ("sleeping", "running")
    assert [each.outcome for each in plan(pid=zombie.pid).excluded] == ["already-gone"]


def test_a_tmux_server_that_keeps_its_first_command_is_protected(lab):
    with tmux_pane(lab, sys.executable, lab.script()) as server:
        (job,) = lab.wait_until_ready(1)
        found = plan(lab.token, regex=True)
        assert jobs(found) == {job: set()}
        assert reasons(found) == {server: "protected: a tmux or screen server"}


def test_another_andon_and_its_shell_are_protected_even_by_pid(lab):
    shell = lab.start("bash", "-c", f"{python(lab.script(name='andon'), 'guard', lab.token)}; echo done")
    (other,) = lab.wait_until_ready(1)
    expected = {other: "protected: an andon process", shell.pid: "protected: the shell that ran andon"}
    assert (jobs(found := plan(lab.token, regex=True)), reasons(found)) == ({}, expected)
    for pid in expected:
        assert [each.outcome for each in plan(pid=pid).excluded] == ["protected"]


def test_an_sshd_is_protected_even_by_pid(sshd):
    found = plan(pid=sshd.process.pid)
    assert (jobs(found), reasons(found)) == ({}, {sshd.process.pid: "protected: sshd"})


def test_an_interactive_shell_can_be_named_only_by_pid_and_with_a_warning(lab):
    with prompt(lab) as (shell, enter):
        enter(f"exec bash --rcfile {lab.token} -i")
        wait_for(lambda: lab.token in psutil.Process(shell.pid).cmdline())
        assert reasons(plan(lab.token, regex=True)) == {shell.pid: "protected: an interactive shell"}
        named = plan(pid=shell.pid)
        assert shell.pid in jobs(named)
        assert "is an interactive shell. Whoever is using it will lose it." in named.cautions[0].text
