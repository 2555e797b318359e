"""The dialog behind p, x and X. It is bound to the identities it opened with, and shows each signal as it is sent."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Literal

from remote_agent import units
from remote_agent.protocol.cluster import ActOnJob, JobPlan, PlanJob
from remote_agent.protocol.control import Act, Action, FirstSignal, MakePlan, Plan
from remote_agent.protocol.session import Refusal
from remote_agent.rpc.errors import HostError
from remote_agent.runs.tasks import is_paused, state_of
from tui.actions import job_words, wording
from tui.actions.key_words import with_keys
from tui.screens.dialogs.acting import ActingDialog, add_left_out, add_processes, add_progress, keys_of_a_stop
from tui.screens.dialogs.asking import Choice
from tui.screens.keys import Key
from tui.screens.target import Target
from tui.view.host_view import HostView
from widgets.text_pane import Page

Wish = Literal["pause", "stop", "kill"]  # "pause" resumes what is paused


class SignalDialog(ActingDialog):
    def __init__(self, view: HostView, wish: Wish, target: Target, task: str | None = None) -> None:
        super().__init__(f"{wish.title()} on {view.host.name}")
        self._view = view
        self._wish = wish
        self._whole = job = target.scheduled
        self._request = (
            PlanJob(task or job.id, job.kind) if job else MakePlan(identities=target.roots, boot=target.boot)
        )
        self._act: Act | None = None

    def on_mount(self) -> None:
        self.start(self._plan(), "plan")

    def keys(self) -> Iterator[Key]:
        if self.runner:
            yield from self.keys_while_acting(self.runner)
        elif self._act:
            yield from self._keys_while_asking(self._act)
        else:
            yield self.closing_key("Close", "escape q n")

    def _keys_while_asking(self, act: Act) -> Iterator[Key]:
        yield Key("y", _verb(act), partial(self._confirm, act))
        if act.action == "stop":
            yield from keys_of_a_stop(act, self._change)
        else:
            yield Key("s", "Stop it instead", partial(self._change, replace(act, action="stop")))
        yield from self._keys_of_a_job(act) if isinstance(act, ActOnJob) else self._keys_of_an_owner(act)
        yield self.closing_key("Cancel", "escape q n")

    def _keys_of_a_job(self, act: ActOnJob) -> Iterator[Key]:
        if act.action == "stop" and any(each.would_start for each in act.plan.dependents):
            label = "Let dependents start" if act.holds_dependents else "Hold dependents"
            yield Key("h", label, partial(self._change, replace(act, holds_dependents=not act.holds_dependents)))
        if self._whole and self._whole.is_an_array:
            yield Key("t", "Choose a task", partial(self._choose_a_task, act))

    def _keys_of_an_owner(self, act: Act) -> Iterator[Key]:
        owner = next((job.owner for job in act.plan.jobs if job.owner and job.owner.is_a_scheduler), None)
        if owner:
            whole = owner.id.partition("_")[0] if owner.kind == "slurm" else owner.id
            yield Key(
                "J",
                f"All of job {job_words.short_id(whole)} instead",
                partial(self._ask_again, PlanJob(whole, "slurm" if owner.kind == "slurm" else "ray")),
            )

    def _choose_a_task(self, act: ActOnJob) -> None:
        assert self._whole
        job, tasks = self._whole, [task for task in self._whole.tasks if task.count == 1 and not task.is_over]
        options = [
            (job.id, "The whole array"),
            *((task.id, f"{task.id}  {state_of(task)}  {task.nodes}") for task in tasks),
        ]

        def use(chosen: str | None) -> None:
            if chosen and chosen != act.plan.id:
                self._ask_again(PlanJob(chosen, job.kind))

        self.app.push_screen(Choice(f"{_verb(act)} which?", options, act.plan.id), use)

    def _ask_again(self, request: PlanJob) -> None:
        """A job as a whole is acted on from the login node."""
        self._view = self.andon.view_of(self._view.host.login or self._view.host)
        self._request, self._act = request, None
        self.show(f"{self._wish.title()} on {self._view.host.name}", Page().add("Looking at the job…", "dim"))
        self.start(self._plan(), "plan")

    async def _plan(self) -> None:
        try:
            plan = await self._view.host.client.call(self._request, Plan)
        except (Refusal, HostError) as error:
            self.show("Nothing was sent", Page().add(with_keys(str(error)), "bad"))
            return
        if not (plan.jobs or isinstance(plan, JobPlan)):
            is_a_job = isinstance(self._request, PlanJob)
            self.show(
                "Nothing was sent",
                Page().add("No scheduler here lists it.") if is_a_job else add_left_out(Page(), plan),
            )
            return
        action: Action = "stop"
        if self._wish == "pause":
            action = "resume" if _is_paused(plan) else "pause"
        is_up_to_ray = isinstance(plan, JobPlan) and plan.scheduled.was_submitted_to_ray
        first: FirstSignal = "KILL" if self._wish == "kill" and not is_up_to_ray else "TERM"
        if isinstance(plan, JobPlan):
            self._whole = plan.scheduled if plan.id == plan.scheduled.id else self._whole
            self._change(ActOnJob(action, plan, first, self.andon.config.grace))
        else:
            self._change(Act(action, plan, first, self.andon.config.grace))

    def _change(self, act: Act) -> None:
        self._act = act
        self.draw()

    def _confirm(self, act: Act) -> None:
        self.runner = self.andon.perform({self._view: act})
        self.pane.follow()
        self.draw()

    def draw(self) -> None:
        if self._act is None or not self.is_attached:
            return
        jobs = self._act.plan.jobs
        what = jobs[0].root.title if len(jobs) == 1 else units.count(len(jobs), "job")
        what = self._act.plan.name if isinstance(self._act, ActOnJob) else what
        self.set_class(self._act.action == "stop", "-grave")
        title = f"{_verb(self._act)} {what} on {self._view.host.name}"
        if self.runner is None:
            self.show(f"{title}?", _question(self._act))
            return
        page = Page()
        for part in self.runner.parts:
            add_progress(page, part)
        self.show(title, page)


def _is_paused(plan: Plan) -> bool:
    if not isinstance(plan, JobPlan):
        return all(job.root.paused for job in plan.jobs)
    drivers = (job for job in plan.jobs if job.owner and job.owner.part == "driver")
    return is_paused(plan.scheduled) or any(job.root.paused for job in drivers)


def _verb(act: Act) -> str:
    return "Kill" if act.signal == "KILL" else act.action.title()


def _question(act: Act) -> Page:
    page = Page()
    if isinstance(act, ActOnJob):
        page.add(job_words.describe_plan(act.plan), "strong").add(wording.describe_steps(act))
        for text, is_a_warning in job_words.about_dependents(act, "Press h to hold it."):
            page.add(f"△ {text}" if is_a_warning else text, "warn" if is_a_warning else "")
    else:
        page.add(wording.describe_steps(act), "strong")
    if wording.freezes_the_job(act):
        page.add(wording.PAUSE_MEANS)
    for caution in act.cautions:
        page.add(f"△ {with_keys(caution)}", "warn")
    return add_processes(page, act)
