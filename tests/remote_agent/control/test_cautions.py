import sys

from tests.support.control import jobs, warnings
from tests.support.situations import DEAF, prompt, python
from tui.actions.key_words import with_keys

QUIET = "signal.signal(signal.SIGTERM, sys.exit); idle()"


def test_an_ordinary_job_has_no_warning(lab, control):
    lab.start("timeout", "99", sys.executable, lab.script(QUIET))
    lab.wait_until_ready(1)
    plan = control.plan(lab.token)
    assert (warnings(plan), plan.jobs[0].wrappers) == ("", ())


def test_a_wrapper_script_is_named_with_the_cure(lab, control):
    (lab.folder / "run_all.sh").write_text(f"timeout 99 {python(lab.script(QUIET))}\necho next\n")
    wrapper = lab.start("bash", "run_all.sh")
    lab.wait_until_ready(1)
    plan = control.plan(lab.token)
    assert [each.title for each in plan.jobs[0].wrappers] == ["run_all.sh", "timeout"]
    assert f"run_all.sh ({wrapper.pid}) started this job, and may start its next command" in warnings(plan)
    assert "also stop run_all.sh (--with-wrapper)" in warnings(plan)
    assert with_keys(warnings(plan)).endswith("also stop run_all.sh (press w).")
    assert warnings(plan, with_wrapper=True) == warnings(plan, "pause") == ""


def test_a_foreground_job_warns_of_its_shells_loop_and_of_its_terminal(lab, control):
    with prompt(lab) as (shell, enter):
        enter(f"for shard in 1 2; do {python(lab.script(QUIET))}; done")
        lab.wait_until_ready(1)
        plan = control.plan(lab.token)
    assert plan.jobs[0].wrappers == ()
    assert f"If bash ({shell.pid}) is running a loop or a list, it will start its next command." in warnings(plan)
    assert "is a shell's foreground job" in warnings(plan, "pause")
    assert "will die if its terminal closes" in warnings(plan, "pause")


def test_a_background_job_warns_only_of_its_terminal(lab, control):
    with prompt(lab) as (_, enter):
        enter(f"nohup {python(lab.script(QUIET))} &")
        (job,) = lab.wait_until_ready(1)
        plan = control.plan(lab.token)
    assert warnings(plan) == ""
    assert (
        warnings(plan, "pause")
        == f"While paused, {lab.token}.py ({job}) will die if its terminal closes, even under nohup."
    )


def test_a_warning_about_a_signal_is_shown_only_when_that_signal_comes_first(lab, control):
    lab.job(f"signal.signal(signal.SIGINT, signal.default_int_handler); {DEAF}")
    plan = control.plan(lab.token)
    assert plan.jobs[0].catches_int
    assert "ignores TERM" in warnings(plan) and "INT lets it flush its output (--signal INT)" in warnings(plan)
    assert "flush its output (press i to send INT)." in with_keys(warnings(plan))
    assert warnings(plan, signal="INT") == warnings(plan, signal="KILL") == ""


def test_int_is_not_offered_to_a_job_that_inherited_it_ignored(lab, control):
    lab.start("bash", "-c", f"{python(lab.script())} & wait")
    lab.wait_until_ready(1)
    plan = control.plan(lab.token)
    assert not plan.jobs[0].catches_int
    assert "INT" not in warnings(plan)
    assert "ignores INT" in warnings(plan, signal="INT")


def test_a_server_names_the_jobs_that_use_it(lab, control):
    lab.job("import socket; s = socket.create_server(('127.0.0.1', 0)); mark('port', s.getsockname()[1]); " + QUIET)
    assert warnings(control.plan(lab.token)) == ""
    call = f"import socket; s = socket.create_connection(('127.0.0.1', {lab.wait_for_mark('port')})); idle()"
    client = lab.job(call, name="client.py")
    for action in ("stop", "pause"):
        assert f"is a server in use by client.py ({client.pid})" in warnings(control.plan(lab.token), action)


def test_it_does_so_while_other_servers_too_have_calls_that_they_have_not_taken(lab, control):
    serve = "import socket; s = socket.create_server(('127.0.0.1', 0)); mark(sys.argv[1], s.getsockname()[1]); "
    servers = {name: lab.job(serve + QUIET, name) for name in ("one", "other")}
    for name in servers:
        call = f"import socket; s = socket.create_connection(('127.0.0.1', {lab.wait_for_mark(name)})); idle()"
        lab.job(call, name=f"{name}.py")
    for name, server in servers.items():
        assert f"is a server in use by {name}.py" in warnings(control.plan(pid=server.pid))


def test_an_orphan_that_only_shares_the_session_is_named_and_is_no_member(lab, control):
    root = lab.job(f"os.system('sleep 99 & echo $! > stray'); {QUIET}")
    plan = control.plan(lab.token)
    assert jobs(plan) == {root.pid: set()}
    assert f"({int(lab.wait_for_mark('stray'))}): started alongside this job" in warnings(plan)


def test_a_deleted_sample_file_is_to_be_saved_first(lab, control):
    job = lab.job(f"out = open('raw.jsonl', 'w'); os.remove('raw.jsonl'); mark('number', out.fileno()); {QUIET}")
    said = warnings(control.plan(lab.token))
    assert (
        f"Save it first. Pause the job, then run on the host: cp /proc/{job.pid}/fd/{lab.wait_for_mark('number')}"
        in said
    )


def test_int_is_suggested_for_a_tool_that_saves_more_with_it(lab, control):
    folder = f"samplebuffer/{'c' * 64}"
    lab.job(f"os.makedirs('{folder}'); db = open('{folder}/log.eval.1.db', 'w'); {QUIET}")
    assert "runs Inspect. INT lets it write the samples in its buffer" in warnings(control.plan(lab.token))
