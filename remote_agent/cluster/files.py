"""A scheduled job's sample files, as the login node reaches them. It runs in the samples worker."""

from __future__ import annotations

import functools
import glob
import itertools
import math
import os
import re
import zlib
from typing import Iterable, Iterator

from remote_agent.cluster.ray_blocks import files_of_ray_job
from remote_agent.outputs.candidates import candidates_among, may_hold_samples
from remote_agent.processes.file_names import SAMPLE_FILE
from remote_agent.protocol.cluster import FindJobFiles, JobFiles
from remote_agent.protocol.datasets import FileMark
from remote_agent.rpc.calls import Call
from remote_agent.runs.shards import covers, is_glob
from remote_agent.samples.files.discovery import modified_at
from remote_agent.samples.files.renames import head_of
from remote_agent.samples.files.survey import is_output
from remote_agent.samples.files.walking import Walk
from remote_agent.slurm.commands import slurm

MOST_FILES = 1024
_LAST_WRITES = 2.0  # Slurm's times are whole seconds
_VARIABLE = re.compile(r"\$\(\(.*?\)\)|\$\([^)]*\)|\$\{[^}]*\}|\$\w+|\{[^}]*\}|%\w")
_OUTPUT_OPTION = re.compile(r"(?:--[\w-]*(?:out|save|result)[\w-]*|-o)[= ]+(\S+)")
_outputs: dict[str, tuple[int, int]] = {}  # the inode and size of each file, when it was last found to be one


def find_job_files(request: FindJobFiles, call: Call) -> JobFiles:
    job, marks = request.job, {mark.path: mark for mark in request.marks}
    shared = tuple(path for path, _ in request.seen if _is_here(path, marks.get(path)))
    unshared = tuple(path for path, _ in request.seen if path not in shared)
    named = _named_by(job.kind, job.id, job.command, job.cwd, job.submitted)
    if request.since is None:
        return JobFiles(shared, unshared, names_samples=bool(named))
    if job.kind == "ray":
        return files_of_ray_job(request, shared, unshared)
    walk, written = Walk(), functools.partial(_written_by_it, request)
    # What an agent has seen outweighs the script, which also names the files of the job's other steps.
    patterns = {_any_task(path, index) for path, index in request.seen if index and path in shared}
    patterns = patterns if request.seen else set(named)
    found = [path for path in written(_matches(patterns, walk)) if _has_been_output(path)]
    if not (found or request.seen) and request.may_search and job.cwd:
        near = candidates_among(written(entry.path for entry in walk.files(job.cwd, 3)), request.since, job.cwd)
        found = [each.path for each in near if each.looks_like_output]
    note = f"Only {MOST_FILES:,} of its {len(found):,} files are read." if len(found) > MOST_FILES else None
    note = note or (None if found or request.seen else walk.limit)
    return JobFiles(shared, unshared, tuple(sorted(found)[:MOST_FILES]), bool(named), note)


def _has_been_output(path: str) -> bool:
    """A file that has only grown is not looked into again, since an array may have a thousand that do."""
    try:
        status = os.stat(path)
    except OSError:
        return False
    inode, size = _outputs.get(path, (None, 0))
    if not ((inode == status.st_ino and size <= status.st_size) or is_output(path)):
        _outputs.pop(path, None)
        return False
    if len(_outputs) > 8 * MOST_FILES:
        _outputs.clear()
    _outputs[path] = (status.st_ino, status.st_size)
    return True


def _is_here(path: str, mark: FileMark | None) -> bool:
    """Each machine numbers a shared file's device in its own way, so it is known by its first bytes."""
    if is_glob(path):
        return next(glob.iglob(path), None) is not None
    if path.startswith("/proc/") or not os.path.exists(path):
        return False
    return mark is None or zlib.crc32(head_of(path, mark.head_size)) == mark.head_sum


def _written_by_it(request: FindJobFiles, paths: Iterable[str]) -> list[str]:
    first, last = request.since or 0, (request.until or math.inf) + _LAST_WRITES
    taken, streams = set(request.taken), list(filter(is_glob, request.taken))
    free = (path for path in paths if path not in taken and not any(covers(each, path) for each in streams))
    return [path for path in dict.fromkeys(free) if may_hold_samples(path) and first <= modified_at(path) <= last]


def _matches(patterns: Iterable[str], walk: Walk) -> Iterator[str]:
    for pattern in patterns:
        for path in itertools.islice(glob.iglob(pattern), 20 * MOST_FILES):
            yield from (entry.path for entry in walk.files(path, 2)) if os.path.isdir(path) else [path]


def _any_task(path: str, index: str) -> str:
    """A glob for the same file of the array's other tasks."""
    numbers = list(re.finditer(rf"(?<!\d)0*{index}(?!\d)", path))
    if not numbers or is_glob(path):
        return glob.escape(path)
    return f"{glob.escape(path[: numbers[-1].start()])}[0-9]*{glob.escape(path[numbers[-1].end() :])}"


@functools.lru_cache(maxsize=256)
def _named_by(kind: str, job_id: str, command: str, cwd: str | None, submitted: float) -> tuple[str, ...]:
    """Globs for the sample files and the output folders in its script. Slurm is asked for that only once."""
    if kind != "slurm" or cwd is None:
        return ()
    script = slurm("scontrol", "write", "batch_script", job_id, "-").output
    text = "\n".join(line for line in script.splitlines() if not line.lstrip().startswith("#"))
    text = re.sub(r"\$\{?SLURM_SUBMIT_DIR\}?", lambda _: cwd, re.sub(r"\$\{?HOME\b\}?", "~", text))
    text = re.sub(r"['\"]", "", re.sub(r"\$\{?SLURM_ARRAY_JOB_ID\}?", job_id, text))
    for name, value in re.findall(r"^\s*(?:export )?(\w+)=(\S+)\s*$", text, re.M):
        text = re.sub(rf"\$(?:{name}\b|\{{{name}\}})", value.replace("\\", "\\\\"), text)
    text = _VARIABLE.sub("*", text)
    words = [word for word in re.split(r"[\s=;<>|&()]+", text) if SAMPLE_FILE.search(word)]
    words += [word for word in _OUTPUT_OPTION.findall(text) if not word[0].isdigit()]
    known = (os.path.expanduser(word) for word in words if not word.startswith("*") and "://" not in word)
    return tuple(dict.fromkeys(os.path.normpath(os.path.join(glob.escape(cwd), word)) for word in known))
