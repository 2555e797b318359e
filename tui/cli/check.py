"""andon check"""

import asyncio
import importlib
import os
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import click

from remote_agent import units
from remote_agent.diagnosis.drift import profile_lines
from remote_agent.diagnosis.problems import Problem
from remote_agent.protocol.findings import BAD_LINE, KINDS
from remote_agent.protocol.profile import Profile
from remote_agent.protocol.rules import PREFIX, UserRule, is_finding, is_rule
from remote_agent.protocol.samples import CheckRun, FileStatus, RunSpec, RunStatus, codes_in, count_flagged, count_with
from remote_agent.protocol.session import Refusal
from remote_agent.runs.shards import series_of
from tui.cli.invocation import Invocation, Number, command, field_option
from tui.cli.output import Exit, progress_line, say, say_json
from tui.hosts.address import LOCAL
from tui.hosts.host import Host
from tui.storage import debug_log

_MOST_LISTED = 20


class _Code(click.Choice[str]):
    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> str:
        return str(value) if is_rule(value) else super().convert(value, param, ctx)


@click.command(short_help="Say what is wrong with a file's samples.")
@click.argument("files", nargs=-1, required=True, metavar="FILE...", type=click.Path(readable=False))
@click.option(
    "--tolerate", type=Number(0, 100), default=0.0, metavar="PERCENT", help="The share of flagged samples allowed."
)
@click.option("--ignore", multiple=True, type=_Code(list(KINDS)), metavar="CODE", help="Pass over this finding.")
@click.option("--expect-reasoning", is_flag=True, help="Count inline thinking as a leak.")
@field_option
@command()
async def check(
    invocation: Invocation,
    files: tuple[str, ...],
    tolerate: float,
    ignore: tuple[str, ...],
    expect_reasoning: bool,
    fields: tuple[str, ...],
) -> None:
    """Check every sample, on the host. Exits 1 if there are findings.

    FILE is [HOST:]PATH. A folder or a quoted glob is one run, so duplicates are found across its files.

    \b
    Example:
      andon check gpu-box:/data/raw.jsonl --tolerate 2 --ignore truncated
    """
    invocation.fleet.expect(CheckRun, here_too=True)
    reading = invocation.reading(fields, expect_reasoning, configured=())
    for code in filter(is_rule, ignore):
        if code not in reading.rule_codes and code.removeprefix(PREFIX) not in invocation.config.rules:
            raise Refusal(f"--ignore {code} names no rule of --rule or of the config.")
    checked: list[dict[str, Any]] = []
    problems: list[dict[str, Any]] = []
    skipped: list[dict[str, Any]] = []
    profiles: list[dict[str, Any]] = []
    for name, paths in _runs(place for file in files for place in invocation.locate(file)):
        status = await _scan(invocation, name, RunSpec(paths, reading))
        if status is None:
            continue
        status = _with_notes_on(reading.rules, status)
        for file in status.files:
            if file.problem:
                invocation.fail(name, f"{file.path}: {file.problem}", Exit.REFUSED)
                continue
            for failure in file.failures:
                debug_log.note(name, f"the {failure.check} check failed on {file.path}", failure.traceback)
                if is_rule(failure.check) and failure.check not in ignore:  # like a mistake in it, but found later
                    invocation.fail(name, f"{file.path}: {failure}.", Exit.REFUSED)
            rows = sum(count for _, count in file.tally)
            allowed = round(tolerate * rows / 100, 6)  # 0.57% of 10,000 is 56.99999 in binary
            invocation.raise_exit(Exit.NO if count_flagged(file.tally, ignore) > allowed else Exit.DONE)
            checked.append(_as_json(name, file, status, ignore))
            if not invocation.as_json:
                _report(name, file, status, ignore)
        found = _problems(paths[0], status, ignore, reading.rules)
        problems += [{"host": name, "code": each.code, "level": each.level, "text": each.text} for each in found]
        skipped += [{"host": name, "path": path, "reason": reason} for path, reason in status.skipped]
        if status.profile.answers:
            profiles.append({"host": name, "paths": paths} | _profile_as_json(status.profile))
        if not invocation.as_json:
            _conclude(status, found)
    if invocation.as_json:
        is_ok = invocation.exit == Exit.DONE
        told = {"files": checked, "problems": problems, "skipped": skipped, "profiles": profiles}
        say_json({"ok": is_ok, **told, "errors": invocation.errors})


def _runs(places: Iterable[tuple[str, str]]) -> list[tuple[str, tuple[str, ...]]]:
    """Each file is a run of its own, except those that are plainly the shards of one, as a shell's glob gives them."""
    runs: dict[tuple[str, str], list[str]] = {}
    for name, path in dict.fromkeys(places):
        runs.setdefault((name, series_of(path)), []).append(path)
    return [(name, tuple(paths)) for (name, _), paths in runs.items()]


async def _scan(invocation: Invocation, name: str, spec: RunSpec) -> RunStatus | None:
    async def scan(host: Host) -> RunStatus:
        # The judge is imported while the host works, and so does not hold up the connection.
        asyncio.get_running_loop().call_soon(importlib.import_module, "remote_agent.diagnosis.judge")
        with progress_line(spec.paths[0]) as show:
            return await host.call(CheckRun(spec), RunStatus, show)

    return await invocation.attempt(name, scan, first=CheckRun(spec))


def _problems(path: str, status: RunStatus, muted: tuple[str, ...], rules: tuple[UserRule, ...]) -> tuple[Problem, ...]:
    from remote_agent.diagnosis.judge import judge_run
    from remote_agent.diagnosis.observations import RunObservation

    return judge_run(RunObservation(path, status, muted=muted, rules=rules)).problems


def _with_notes_on(rules: tuple[UserRule, ...], status: RunStatus) -> RunStatus:
    def noted(file: FileStatus) -> FileStatus:
        unused = [rule for rule in rules if not rule.covers(file.path) and not count_with(file.tally, rule.code)]
        return replace(file, notes=(*file.notes, *(f"{rule.code} is only for {rule.files}." for rule in unused)))

    return replace(status, files=tuple(map(noted, status.files)))


def _counts(file: FileStatus, ignore: tuple[str, ...]) -> dict[str, int]:
    return {code: count_with(file.tally, code) for code in codes_in(file.tally) if code not in ignore}


def _as_json(host: str, file: FileStatus, status: RunStatus, ignore: tuple[str, ...]) -> dict[str, Any]:
    return {
        "host": host,
        "path": file.path,
        "records": file.stored_records,
        "samples": file.samples,
        "with_reasoning": file.with_reasoning,
        "flagged": count_flagged(file.tally, (*ignore, BAD_LINE)),
        "findings": _counts(file, ignore),
        "fields": file.fields,
        "shape": file.shape,
        "examples": [
            {"code": each.code, "id": each.id, "line": each.line, "evidence": each.evidence, "path": each.key[0]}
            for each in status.examples
            if each.path == file.path and each.code not in ignore
        ],
        "error_files": dict(status.error_files),
        "unchecked": [*file.unchecked, *map(str, file.failures)],
        "notes": file.notes,
        "tokenizer": file.tokenizer,
        "members": file.members or None,
    }


def _profile_as_json(profile: Profile) -> dict[str, Any]:
    return {
        "answers": profile.answers,
        "characters": dict(zip(("p10", "median", "p90"), profile.lengths, strict=True)),
        "finish_reasons": dict(profile.finishes),
        "languages": dict(profile.languages),
        "refusals": profile.refusals,
        "commonest": dict(profile.commonest),
    }


def _report(host: str, file: FileStatus, status: RunStatus, ignore: tuple[str, ...]) -> None:
    counts, flagged = _counts(file, ignore), count_flagged(file.tally, (*ignore, BAD_LINE))
    name = file.path if host == LOCAL else f"{host}:{file.path}"
    summary = f"{units.count(file.samples, 'sample')}, {file.with_reasoning:,} with reasoning, {flagged:,} flagged"
    say(f"{name}: {summary}" + (f", in {file.members:,} files" if file.members else ""), bold=True)
    if file.fields:
        say(f"  read as {file.shape}: {', '.join(f'{name}={path}' for name, path in file.fields.items())}")
    for note in file.notes:
        say(f"  {note}")
    rows = sum(count for _, count in file.tally)
    for code, count in counts.items():
        say(f"  ▲ {code}: {count:,} ({units.share(count, rows)})", colour="red")
        for each in status.examples:
            if each.code == code and each.path == file.path:
                where = f"{os.path.basename(each.key[0])} line" if file.members else "line"
                say(f"      {where} {each.line}{'' if each.id is None else f', id {each.id}'}: {each.evidence}")
    for failure in file.failures:
        say(f"  ? {failure}." + ("" if is_rule(failure.check) else f" See {debug_log.path()}"), colour="yellow")
    for text in file.unchecked:
        say(f"  ? not checked: {text}", colour="yellow")
    if not (counts or file.failures):
        if file.unchecked:
            say("  · nothing was found in the rest")
        elif not file.samples:
            say("  · there are no samples to check")
        else:
            say("  ✓ no findings", colour="green")


def _conclude(status: RunStatus, problems: tuple[Problem, ...]) -> None:
    skipped = [(path, reason) for path, reason in status.skipped if path not in dict(status.error_files)]
    for path, reason in skipped[:_MOST_LISTED]:
        say(f"Passed over {path}, because {reason}.")
    if skipped[_MOST_LISTED:]:
        say("More files were passed over, and --json lists them.")
    for path, count in status.error_files:
        say(f"{path} holds {units.count(count, 'more row')}, which failed or were skipped.", colour="yellow")
    findings = [problem for problem in problems if is_finding(problem.code)][:3]
    for problem in (*findings, *(problem for problem in problems if problem.code == "drift")):
        say(f"\n{problem.text}", bold=True)
        for text in (*problem.evidence, problem.cure):
            say(click.wrap_text(text, 100, "  ", "  "))
    if lines := profile_lines(status.profile):
        say("".join(f"\n  {label:<16}{text}" for label, text in lines))
