import psutil
import pytest

from remote_agent.processes.load import memory

G = 1 << 30
MACHINE = (40 * G, 100 * G)


def version_2(folder, limit, usage=5 * G, cache=2 * G):
    figures = {"max": limit, "current": usage, "stat": f"anon 1\ninactive_file {cache}"}
    return {f"{folder}/memory.{name}": value for name, value in figures.items()}


def version_1(folder, limit):
    figures = {"limit_in_bytes": limit, "usage_in_bytes": 5 * G, "stat": f"inactive_file 1\ntotal_inactive_file {G}"}
    return {f"memory/{folder}/memory.{name}": value for name, value in figures.items()}


CASES = {
    "no cgroup": ("", {}, MACHINE),
    "a container": ("0::/", version_2(".", 8 * G), (3 * G, 8 * G)),
    "no limit": ("0::/", version_2(".", "max"), MACHINE),
    "a limit above the machine's": ("0::/", version_2(".", 500 * G), MACHINE),
    "a parent's lower limit": ("0::/a/b", version_2("a", 8 * G, 6 * G) | version_2("a/b", 16 * G), (4 * G, 8 * G)),
    "more cache than usage": ("0::/", version_2(".", 8 * G, G), (0, 8 * G)),
    "version 1, by the host's path": ("5:cpu:/x\n4:memory:/docker/f00\n0::/", version_1(".", 8 * G), (4 * G, 8 * G)),
    "version 1 under Slurm": ("4:memory:/slurm/job_7", version_1("slurm/job_7", 8 * G), (4 * G, 8 * G)),
    "version 1 with no limit": ("4:memory:/", version_1(".", 2**63 - 4096), MACHINE),
}


@pytest.mark.parametrize(("membership", "files", "expected"), CASES.values(), ids=CASES)
def test_memory_is_the_tightest_limit(tmp_path, membership, files, expected):
    files = {f"cgroup/{path}": f"{value}\n" for path, value in files.items()}
    files["proc/meminfo"] = f"MemTotal: {100 << 20} kB\nMemFree: 1 kB\nMemAvailable: {60 << 20} kB\n"
    files["proc/self/cgroup"] = membership
    for path, text in files.items():
        (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / path).write_text(text)
    assert memory(f"{tmp_path}/proc", f"{tmp_path}/cgroup") == expected


def test_memory_that_cannot_be_read_is_unknown(tmp_path):
    assert memory(str(tmp_path), str(tmp_path)) == (None, None)


def test_the_machines_memory_is_what_psutil_says(tmp_path):
    assert memory(cgroups=str(tmp_path))[1] == psutil.virtual_memory().total
