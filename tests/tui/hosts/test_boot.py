"""Starting the agent on hosts as people have them."""

import os
import shlex
import sys
import venv

import psutil
import pytest

from remote_agent import boot_command
from remote_agent.protocol.codec import wire_name
from remote_agent.protocol.control import MakePlan, Plan
from remote_agent.protocol.processes import Jobs, ListJobs
from remote_agent.protocol.samples import CheckRun
from remote_agent.protocol.session import Settings
from remote_agent.rpc.errors import Unreachable
from tests.support import needs
from tests.support.sshd import Sshd
from tui.hosts import connecting
from tui.hosts.address import Address
from tui.hosts.host import Host


async def greeting(address):
    async with Host(address) as host:
        await host.call(ListJobs(), Jobs)
        return host.hello


@pytest.fixture
def login(tmp_path):
    """An sshd that runs a script of the test's before the command, as a login script would."""

    def start(script, shell="/bin/sh"):
        (tmp_path / "login").write_text(f'{script}\nexec {shell} -c "$SSH_ORIGINAL_COMMAND"\n')
        return Sshd(tmp_path / "sshd", f"ForceCommand exec /bin/sh {tmp_path}/login")

    return start


@pytest.mark.parametrize("shell", ["bash", "zsh", "fish", "tcsh"])
async def test_it_boots_through_each_shell_with_noise_and_a_decoy_module(login, tmp_path, shell):
    (tmp_path / "json.py").write_text("raise SystemExit('the decoy was imported')")
    noise = rf"cd {tmp_path}; printf 'Welcome \033[1m\377'; yes warning | head -c 3000000 >&2"
    (tmp_path / "my python's").symlink_to(sys.executable)
    with login(noise, needs.program(shell)) as sshd:
        assert (await greeting(sshd.address())).pid > 0
        assert "my python's" in (await greeting(sshd.address(python=f"{tmp_path}/my python's"))).python


async def test_an_agent_over_ssh_ends_with_the_arguments_by_which_any_release_knows_it(sshd):
    first_stage = "import sys;print(sys.argv[1].upper(),flush=True);exec(sys.stdin.buffer.raw.readline())"
    async with Host(sshd.address()) as host:
        assert psutil.Process(host.hello.pid).cmdline()[-2:] == [first_stage, "andon-agent"]


async def test_an_agent_that_expects_a_check_can_see_processes_all_the_same(sshd, lab):
    job = lab.job()
    async with Host(sshd.address(), Settings(expected=wire_name(CheckRun))) as host:
        assert (await host.call(MakePlan(pid=job.pid), Plan)).jobs[0].root.pid == job.pid


async def test_a_python_that_is_only_in_a_conda_environment_is_found(login, tmp_path, python38, monkeypatch):
    on_the_path = (word for word in boot_command._PYTHONS.split() if word[0] != "/")
    monkeypatch.setattr(boot_command, "_PYTHONS", " ".join(on_the_path))
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin" / "sh").symlink_to("/bin/sh")
    with login(f"PATH={tmp_path}/bin") as sshd:
        with pytest.raises(Unreachable, match=r"no Python 3\.8 or later was found; name one with --python"):
            await greeting(sshd.address())
        (sshd.home / "miniconda3/envs/ml/bin").mkdir(parents=True)
        (sshd.home / "miniconda3/envs/ml/bin/python3").symlink_to(python38)
        assert "envs/ml/bin/python3 3.8." in (await greeting(sshd.address())).python


async def test_a_python_whose_site_packages_keep_it_from_starting_is_passed_over(login, tmp_path):
    venv.create(tmp_path / "broken", symlinks=True)
    (packages,) = tmp_path.glob("broken/lib/*/site-packages")
    (packages / "stop.pth").write_text("import os; os._exit(1)\n")
    with login(f"PATH={tmp_path}/broken/bin:$PATH") as sshd:
        assert "/broken/" not in (await greeting(sshd.address())).python


async def test_a_login_that_never_answers_fails_in_time_and_shows_what_it_said(login, monkeypatch):
    monkeypatch.setattr(connecting, "BOOT_DEADLINE", 1.5)
    with (
        login("echo 'Press any key'; read key") as sshd,
        pytest.raises(Unreachable, match=r"(?s)no answer.*Press any key"),
    ):
        await greeting(sshd.address())


def test_via_reaches_into_a_container_on_an_ssh_host_with_a_read_only_noexec_home(sshd, andon, lab, tmp_path):
    outside = lab.job()
    inside = (
        f'mount -t tmpfs -o ro,noexec none {tmp_path} && cd {tmp_path} && HOME={tmp_path} TMPDIR={tmp_path} "$@"; :'
    )
    via = shlex.join([*needs.namespaces("-pf", "--mount-proc"), "sh", "-c", inside, "sh"])
    assert andon("ps", lab.token, *sshd.options, "--json").json["matches"][0]["pid"] == outside.pid
    assert andon("ps", lab.token, *sshd.options, "--via", via).code == 1
    assert andon("doctor", *sshd.options, "--via", via, "--json").json["ok"]


async def test_a_proc_of_another_namespace_is_refused():
    with pytest.raises(Unreachable, match="/proc belongs to another PID namespace"):
        await greeting(Address(via=shlex.join(needs.namespaces("-pf"))))


@pytest.mark.parametrize(
    ("options", "step"),
    [
        (("--python", "/bin/false"), "Python"),
        (("--via", "no-such-command"), "reach"),
        (("-H", "nobody-here@box"), "log in"),
    ],
)
def test_doctor_names_the_step_that_failed_and_what_to_do(andon, sshd, options, step):
    result = andon("doctor", "-F", sshd.config, *options, "--json")
    (failed,) = (check for check in result.json["checks"] if check["status"] == "failed")
    assert (result.code, failed["step"], bool(failed["advice"])) == (4, step, True)
    assert result.json["checks"][-1]["status"] == "skipped"


def test_commands_do_not_import_textual_or_asyncssh(andon):
    imported = andon("ps", os.urandom(6).hex(), PYTHONPROFILEIMPORTTIME="1").err
    assert "click" in imported
    assert not any(name in imported for name in ("textual", "asyncssh", "httpx"))
