"""A scheduler's job, and the plan for it, in words."""

from remote_agent import units
from remote_agent.protocol.cluster import ActOnJob, JobPlan, ScheduledJob
from remote_agent.runs.tasks import counts_of, gpus_of, nodes_of, time_left

_LONGEST_ID = 10  # which holds any of Slurm's


def short_id(job_id: str) -> str:
    return job_id if len(job_id) <= _LONGEST_ID else f"…{job_id[1 - _LONGEST_ID :]}"


def describe_job(job: ScheduledJob, now: float | None = None) -> str:
    """With the time, it also says what the job holds, and for how long."""
    nodes, gpus = nodes_of(job), gpus_of(job)
    parts = [counts_of(job), f"on {nodes}" if nodes else ""]
    if now is not None:
        parts += [units.count(gpus, "GPU") if gpus else "", describe_time(job, now)]
    return ", ".join(filter(None, parts))


def describe_time(job: ScheduledJob, now: float) -> str:
    left = time_left(job, now)
    if left is not None:
        return f"{units.duration(left)} left"
    limit = next((task.limit for task in job.tasks if task.limit and not task.is_over), None)
    return f"{units.duration(limit)} limit" if limit else ""


def describe_plan(plan: JobPlan) -> str:
    job = plan.scheduled
    if not job.tasks:
        return f"Only the part of {plan.name} that runs on this host."
    whose = f", which is {job.user}'s" if job.user else ""
    whole = "the whole array: " if job.is_an_array and plan.id == job.id else ""
    others = f" The array's other {units.count(plan.others, 'task')} will go on." if plan.others else ""
    return f"{plan.name} ({job.title}){whose}, {whole}{describe_job(job)}.{others}"


def describe_steps(act: ActOnJob) -> str:
    job = act.plan.scheduled
    if job.kind == "ray":
        return _at_ray(act)
    if act.action == "pause":
        return (
            "Keeps its pending tasks from starting, sends SIGSTOP on every node, and checks that it stays paused. "
            "The pause is noted in the job's comment at Slurm."
        )
    if act.action == "resume":
        return "Sends SIGCONT on every node, checks that it runs, and releases the tasks that andon held."
    ending = "SIGKILL at once" if act.signal == "KILL" else f"SIG{act.signal}, with SIGKILL after {act.grace:g} s"
    return (
        f"Keeps its pending tasks and its batch scripts from starting anything more, and sends its clients {ending}. "
        "Then cancels it, and waits until Slurm has ended it."
    )


def _at_ray(act: ActOnJob) -> str:
    is_submitted = act.plan.scheduled.was_submitted_to_ray
    if not (act.plan.has_a_driver or act.plan.only_waits or (is_submitted and act.action == "stop")):
        return "Sends no signal, since its driver is not on this host."
    if act.action != "stop":
        return f"Sends {'SIGSTOP' if act.action == 'pause' else 'SIGCONT'} to its driver, then checks on it."
    if is_submitted:
        return "Asks Ray to stop it, which sends SIGTERM and then SIGKILL, and waits until its actors have ended."
    return f"Sends SIG{act.signal} to its driver, then SIGKILL after {act.grace:g} s, and waits for its workers to end."


def about_dependents(act: ActOnJob, how_to_hold: str) -> list[tuple[str, bool]]:
    """A sentence for each, and whether it is a warning."""
    sentences = []
    for each in act.plan.dependents if act.action == "stop" else ():
        name = f"Slurm job {each.id} ({each.title})"
        if not each.would_start:
            sentences.append((f"{name} waits for it, and will stay pending.", False))
        elif act.holds_dependents:
            sentences.append((f"{name} waits for it, and will be held first.", False))
        else:
            sentences.append((f"{name} waits for it, and will START once it is cancelled. {how_to_hold}", True))
    return sentences
