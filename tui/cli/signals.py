"""andon pause, resume and stop"""

import asyncio
import contextlib
from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import click

from remote_agent.protocol import owners
from remote_agent.protocol.cluster import ActOnJob, JobPlan
from remote_agent.protocol.control import Act, FirstSignal, MakePlan, Outcome, Plan, Report, Result
from remote_agent.protocol.owners import OwnerResult
from remote_agent.protocol.session import Refusal
from tui.actions import job_words, wording
from tui.actions.runner import COMMAND, Change, Part, Runner
from tui.cli.confirming import agrees, confirm, either, interruptible
from tui.cli.invocation import Command, Invocation, Number, command, job_option, regex_option
from tui.cli.jobs import plans_for, shared_out
from tui.cli.output import Exit, complain, say, say_json, table
from tui.cli.ps import say_left_out
from tui.hosts import prompts
from tui.hosts.host import Host
from tui.storage.history import History

if TYPE_CHECKING:
    from remote_agent.servers.watcher import Watcher

_OPTIONS = (
    click.argument("pattern", required=False),
    regex_option,
    click.option(
        "--pid", type=click.IntRange(1, 2**31 - 1), metavar="N", help="Act on this process and its descendants."
    ),
    job_option,
    click.option("-y", "--yes", is_flag=True, help="Do not ask. Needed without a terminal."),
    click.option("-n", "--dry-run", is_flag=True, help="Show the plan and do nothing."),
    click.option("--all", "every_job", is_flag=True, help="Act on every job that matches."),
)
first_signal_option = click.option(
    "--signal",
    "first",
    type=click.Choice(["TERM", "INT", "KILL"], case_sensitive=False),
    default="TERM",
    metavar="TERM|INT|KILL",
    help="The first signal.",
)
_EXITS: dict[Outcome, Exit] = {"unknown": Exit.UNKNOWN, "protected": Exit.REFUSED, "denied": Exit.PARTLY}


def _selecting(function: Command) -> Command:
    for option in reversed(_OPTIONS):
        function = option(function)
    return function


@click.command(short_help="Freeze a job, and verify that it holds.")
@_selecting
@command()
async def pause(invocation: Invocation, **options: Any) -> None:
    """Freeze the job that runs PATTERN. It keeps its GPU memory; to give that back, stop it.

    \b
    Example:
      andon pause run_inference -H gpu-box
    """
    await _signal(invocation, lambda plan: Act("pause", plan), **options)


@click.command(short_help="Continue a paused job.")
@_selecting
@command()
async def resume(invocation: Invocation, **options: Any) -> None:
    """Continue the paused job that runs PATTERN, and verify that it runs.

    \b
    Example:
      andon resume --pid 121338 -H gpu-box
    """
    await _signal(invocation, lambda plan: Act("resume", plan), **options)


@click.command(short_help="Stop a job, and verify that all of it has exited.")
@_selecting
@click.option("--grace", type=Number(min=0), metavar="SECONDS", help="How long to wait before KILL.  [default: 30]")
@first_signal_option
@click.option("--with-wrapper", is_flag=True, help="First stop the script or loop that started the job.")
@click.option("--hold-dependents", is_flag=True, help="With --job: first hold the jobs that a cancel would start.")
@command()
async def stop(
    invocation: Invocation, grace: float | None, first: FirstSignal, with_wrapper: bool, **options: Any
) -> None:
    """Stop the job that runs PATTERN: TERM, CONT if it is paused, wait, KILL, verify.

    The stop runs on the host, and finishes even if the link drops.

    \b
    Example:
      andon stop run_inference -H gpu-box --grace 60
      andon stop --job 4182 -H login-node
    """
    seconds = invocation.config.grace if grace is None else grace
    await _signal(invocation, lambda plan: Act("stop", plan, first, seconds, with_wrapper), **options)


async def _signal(
    invocation: Invocation,
    make_act: Callable[[Plan], Act],
    pattern: str | None,
    regex: bool,
    pid: int | None,
    job: str | None,
    yes: bool,
    dry_run: bool,
    every_job: bool,
    hold_dependents: bool = False,
) -> None:
    if [pattern, pid, job].count(None) != 2 or (regex and pattern is None):
        raise click.UsageError("Give either a PATTERN or --pid, or --job.")
    if job is not None:
        await _signal_job(invocation, make_act, job, yes, dry_run, hold_dependents)
        return
    if hold_dependents:
        raise click.UsageError("--hold-dependents goes with --job.")
    if pid and len(invocation.host_names()) > 1:
        raise Refusal("--pid takes exactly one host, since a PID means another process on each.")
    plans = await invocation.on_each_host(lambda host: host.call(MakePlan(pattern, regex, pid), Plan))
    every_act = {name: make_act(plan) for name, plan in plans.items()}
    acts = {name: act for name, act in every_act.items() if act.plan.jobs}
    reports = _settled_by_plan(invocation, plans, pattern or f"PID {pid}")
    if acts:
        _show_plan(invocation, acts)
    # A host with no match has warnings too: its list may be partial.
    for warning in _warnings(every_act):
        say(f"Warning: {warning}", colour="yellow", aside=invocation.as_json or not acts)
    if acts and await _may_go_on(invocation, acts, yes, dry_run, every_job):
        if dry_run:
            reports |= {name: _planned(act) for name, act in acts.items()}
        else:
            reports |= await perform(invocation, acts)
    if invocation.as_json:
        say_json(_as_json(invocation, plans, every_act, reports))


async def _signal_job(
    invocation: Invocation, make_act: Callable[[Plan], Act], job_id: str, yes: bool, dry_run: bool, holds: bool
) -> None:
    found = await plans_for(invocation, job_id)
    if found:
        first = next(iter(found.values()))
        say(job_words.describe_plan(first), bold=True, aside=invocation.as_json)
        found = shared_out(found, make_act(first).action)
    plans: dict[str, Plan] = dict(found)
    acts: dict[str, Act] = {
        name: ActOnJob(**vars(make_act(plan)), holds_dependents=holds) for name, plan in plans.items()
    }
    reports: dict[str, Report] = {}
    if acts:
        _show_plan(invocation, acts)
    for warning in _warnings(acts):
        say(f"Warning: {warning}", colour="yellow", aside=invocation.as_json)
    if acts and not (yes or dry_run or invocation.fleet.access.readonly) and prompts.has_terminal():
        acts = {name: await _offer_to_hold(act) for name, act in acts.items()}
    if acts and await _may_go_on(invocation, acts, yes, dry_run, every_job=True):
        reports = {name: _planned(act) for name, act in acts.items()} if dry_run else await perform(invocation, acts)
    if invocation.as_json:
        say_json(_as_json(invocation, plans, acts, reports))


async def _offer_to_hold(act: Act) -> Act:
    if not isinstance(act, ActOnJob) or act.action != "stop" or act.holds_dependents:
        return act
    starting = ", ".join(each.id for each in act.plan.dependents if each.would_start)
    return replace(act, holds_dependents=True) if starting and await agrees(f"Hold {starting} first?") else act


def _settled_by_plan(invocation: Invocation, plans: dict[str, Plan], wanted: str) -> dict[str, Report]:
    """The outcomes of processes that were named exactly and will get no signal."""
    reports = {}
    for name, plan in plans.items():
        for each in plan.excluded:
            if each.outcome:
                reports[name] = Report((Result(each.pid, 0, "", each.outcome, (), each.reason),))
                invocation.raise_exit(_EXITS.get(each.outcome, Exit.DONE))
            say_left_out(name, each)
    if plans and not reports and not any(plan.jobs for plan in plans.values()):
        complain(f"nothing matches {wanted}. andon ps lists the jobs.")
        invocation.raise_exit(Exit.NO)
    return reports


def _show_plan(invocation: Invocation, acts: dict[str, Act]) -> None:
    rows = []
    for name, act in acts.items():
        roles = {each.identity: "wrapper" for job in act.plan.jobs for each in job.wrappers}
        roles |= {job.root.identity: "root" for job in act.plan.jobs}
        rows += [
            (each.node or name, each.pid, roles.get(each.identity, "member"), each.state, each.command)
            for each in act.processes
        ]
    if rows:
        table("HOST|>PID|ROLE|STATE|COMMAND", rows, aside=invocation.as_json)
    for act in acts.values():
        if isinstance(act, ActOnJob):
            for text, is_a_warning in job_words.about_dependents(act, ""):
                if not is_a_warning:
                    say(text, aside=invocation.as_json)
        elif names := dict.fromkeys(job.owner.name for job in act.plan.jobs if job.owner):
            say(f"Owner: {', '.join(names)}", aside=invocation.as_json)
    first = max(acts.values(), key=lambda act: any(process.paused for process in act.processes))
    say(f"Plan: {wording.describe_steps(first)}", aside=invocation.as_json)
    if wording.freezes_the_job(first):
        say(f"{wording.PAUSE_MEANS} To end it instead, use andon stop.", aside=invocation.as_json)


def _warnings(acts: dict[str, Act]) -> list[str]:
    return [f"{name}: {text}" if len(acts) > 1 else text for name, act in acts.items() for text in _cautions(act)]


def _cautions(act: Act) -> list[str]:
    about = job_words.about_dependents(act, "--hold-dependents prevents that.") if isinstance(act, ActOnJob) else []
    return [*act.cautions, *(text for text, is_a_warning in about if is_a_warning)]


async def _may_go_on(invocation: Invocation, acts: dict[str, Act], yes: bool, dry_run: bool, every_job: bool) -> bool:
    crowded = [name for name, act in acts.items() if len(act.plan.jobs) > 1]
    if crowded and not every_job:
        roots = ", ".join(str(job.root.pid) for job in acts[crowded[0]].plan.jobs[:8])
        reason = f"several separate jobs match on {crowded[0]} ({roots}).\nChoose one with --pid, or give --all."
    elif dry_run:
        return True
    elif invocation.fleet.access.readonly:
        reason = "--readonly was given, so no signal is sent."
    else:
        return await confirm(invocation, f"{next(iter(acts.values())).action.title()}?", yes)
    complain(reason)
    invocation.raise_exit(Exit.REFUSED)
    return False


def _planned(act: Act) -> Report:
    results = tuple(Result(each.pid, each.start, each.title, "planned", node=each.node) for each in act.processes)
    if not isinstance(act, ActOnJob):
        return Report(results)
    return Report(
        results, owners=(OwnerResult(act.plan.scheduled.kind, act.plan.id, "planned", wording.describe_steps(act)),)
    )


async def perform(invocation: Invocation, acts: dict[str, Act]) -> dict[str, Report]:
    def show(part: Part, text: str, colour: str | None = None) -> None:
        name = part.delivery.host.name
        say(f"{name}: {text}" if len(acts) > 1 else text, colour=colour, aside=invocation.as_json)

    def on_change(part: Part, change: Change, text: str) -> None:
        if change in ("step", "draining"):
            show(part, text)

    by_host = {invocation.fleet.host(name): act for name, act in acts.items()}
    runner = Runner(by_host, History(), COMMAND, _watchers, on_change)
    with interruptible() as interrupted:
        work = asyncio.create_task(runner.run())
        await either(work, interrupted)
        work.cancel()
        with contextlib.suppress(asyncio.CancelledError):
            await work
    runner.abandon(lambda act: f"Interrupted. This goes on: {wording.describe_steps(act)}")
    reports = {}
    for part in runner.parts:
        name, report = part.delivery.host.name, part.report
        if part.error:
            invocation.fail_with(name, part.error)
        elif report is None:
            invocation.fail(name, "interrupted before anything was sent.", Exit.INTERRUPTED)
        else:
            invocation.has_acted = True
            report = reports[name] = replace(report, notes=(*report.notes, *part.drain.values()))
            for note in report.notes:
                show(part, note)
            for warning in report.warnings:
                show(part, f"Warning: {warning}", "yellow")
            for owner in report.owners:
                show(part, owner.detail, {"continues": "red", "unknown": "yellow"}.get(owner.outcome))
            for line in wording.last_words(report):
                show(part, line)
            show(part, part.result, "green" if part.is_ok else "red")
            if not part.is_ok:
                invocation.raise_exit(Exit.UNKNOWN if part.is_unknown else Exit.PARTLY)
    return reports


def _watchers(host: Host, act: Act, calls: tuple[str, ...]) -> "list[Watcher]":
    if not calls:
        return []
    from tui.servers.endpoint import watchers_of_called  # httpx, which most stops have no use for

    return watchers_of_called(host, calls)


def _hostname(invocation: Invocation, name: str) -> str:
    return invocation.fleet.host(name).hello.hostname


def _as_json(invocation: Invocation, plans: dict[str, Plan], acts: dict[str, Act], reports: dict[str, Report]) -> Any:
    owner_of = {
        (name, each.node, each.pid): owners.as_json(job.owner)
        for name, plan in plans.items()
        for job in plan.jobs
        for each in (*job.wrappers, *job.processes)
    }
    wholes = {
        name: {"kind": plan.scheduled.kind, "id": plan.id} for name, plan in plans.items() if isinstance(plan, JobPlan)
    }
    return {
        "ok": invocation.exit == Exit.DONE,
        "processes": [
            {"host": name, "pid": each.pid or None, "outcome": each.outcome, "signals": each.signals}
            | {"title": each.title, "detail": each.detail, "node": each.node or _hostname(invocation, name)}
            | {"owner": owner_of.get((name, each.node, each.pid)) or wholes.get(name)}
            for name, report in reports.items()
            for each in report.results
        ],
        "owners": [vars(owner) for report in reports.values() for owner in report.owners],
        "respawned": [
            {"host": name, "pid": each.pid, "supervisor": each.supervisor}
            for name, report in reports.items()
            for each in report.respawns
        ],
        "warnings": [
            *_warnings(acts),
            *(wording.describe_respawn(each) for report in reports.values() for each in report.respawns),
            *(warning for report in reports.values() for warning in report.warnings),
            *(each.detail for report in reports.values() for each in report.owners if each.outcome == "unknown"),
        ],
        "notes": [note for report in reports.values() for note in report.notes],
        "jobs": [
            {"host": name, "pid": job.root.pid, "cmdline": job.root.command}
            for name, plan in plans.items()
            for job in plan.jobs
        ],
        "errors": invocation.errors,
    }
