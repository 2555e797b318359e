"""The Run tab: jobs, GPUs, and the selected job's samples."""

from collections import Counter
from collections.abc import Iterator

from textual import on
from textual.app import ComposeResult
from textual.containers import Container, Horizontal, Vertical
from textual.content import Content

from remote_agent import units
from remote_agent.live.changes import Topic
from remote_agent.protocol.samples import Sample
from remote_agent.runs.jobs import JobKey, TrackedJob
from tui.screens.base import Base
from tui.screens.keys import EARLY, Key
from tui.screens.sample_browser import SampleBrowser
from tui.screens.tabs.job_rows import JobRows, columns_for
from tui.screens.tabs.tab import Tab
from tui.screens.target import Target
from tui.view.glance import glance
from tui.view.host_view import HostView
from widgets.canvas import Lines
from widgets.gpu_pane import GpuPane, at_a_glance
from widgets.row_list import RowList
from widgets.sanitise import one_line
from widgets.spans import Span
from widgets.wrapping import wrap

_ROOM_FOR_GPUS = 100  # columns


class RunTab(Tab):
    DEFAULT_CSS = """
    RunTab {
        & #top { height: 6; }
        & #run {
            width: 3fr;
            border: round $foreground 25%;
            border-title-color: $foreground;
            border-subtitle-color: $foreground 62%;
            &:focus-within { border: round $primary; border-title-style: bold; }
            & > Lines { padding: 0 1; }
        }
        & #jobs { height: 1fr; }
        & GpuPane { width: 2fr; max-width: 100; }
        & #bottom { height: 1fr; layout: horizontal; }
        & #samples { width: 9fr; min-width: 52; max-width: 110; }
        & #texts { width: 11fr; & > TextPane { width: 1fr; } }
        &.-narrow #bottom { layout: vertical; }
        &.-narrow #samples { width: 1fr; max-width: 100%; height: 5fr; min-height: 6; }
        &.-narrow #texts { width: 1fr; height: 4fr; min-height: 5; }
    }
    """

    def __init__(self, frame: Base[None], view: HostView) -> None:
        super().__init__(frame, view)
        self.jobs = RowList(columns_for(()), id="jobs", classes=None)
        self.gpus = GpuPane()
        self.browser = SampleBrowser(frame, view)
        self._rows = JobRows(view)
        self._glance = Lines()
        self._box = Vertical(self._glance, self.jobs, id="run")
        self._top = Horizontal(self._box, self.gpus, id="top")
        self._titles = ("", "")
        self._marks: set[JobKey] = set()

    def compose(self) -> ComposeResult:
        yield self._top
        with Container(id="bottom"):
            yield self.browser.list
            yield Horizontal(self.browser.reasoning, self.browser.content, id="texts")

    @property
    def wide_from(self) -> int:
        return self.browser.wide_from

    def update(self, topic: Topic) -> None:
        width, height = self.frame.size
        self.browser.has_header = height >= 30
        self.browser.update()
        if topic == "samples":
            return
        tracked, gpus = {each.key: each for each in self.view.jobs}, self.host.gpus.present
        has_pane = bool(gpus) and width >= _ROOM_FOR_GPUS
        room = (width - (min(100, width * 2 // 5) if has_pane else 0)) - 5
        above_the_charts = len(self._lines(room, 0))
        most_rows = max(6, height // 5) if height >= 30 else 3 if above_the_charts < 2 else 2
        rows = min(most_rows, len(tracked)) or 2
        for_gpus = min(4 if height < 50 else 8, len(gpus)) if has_pane else 0
        # The charts take the rows that the GPUs beside them would leave blank.
        lines = self._lines(room, max(1, for_gpus - rows - above_the_charts))
        self._glance.display, self._glance.styles.height = bool(lines), len(lines)
        self._glance.show(lines)
        self._show_jobs(tracked)
        self._set_titles(self._title(), "" if has_pane else self._gpus_in_brief())
        self._show_gpus(has_pane)
        self._top.styles.height = 2 + max(len(lines) + rows, for_gpus)

    def keys(self) -> Iterator[Key]:
        selected = self.view.selected
        if selected and selected.has_ended:
            yield Key("delete", "Forget", lambda: self.view.forget(selected), "Take an ended job off the list")
        if selected and selected.scheduled:
            yield Key("T", "Tasks", self._show_tasks, "List its tasks and nodes, and open one")
        elif selected and self.frame.focused is self.jobs:
            yield Key("space", "Mark", lambda: self._mark(selected), "Mark the row", is_in_bar=False)
        if self.frame.focused is self.jobs and self.browser.sample:
            help = "Go to the samples, where Enter reads one"
            yield Key("tab", "Samples", self.frame.focus_next, help, place=EARLY)
        yield from self.browser.keys()

    def clear(self) -> bool:
        if self._marks:
            self._marks.clear()
            return True
        return self.browser.clear()

    def target(self) -> Target:
        if self._marks:
            return Target(self.host.table.boot, tuple(root for _, root in sorted(self._marks)))
        return super().target()

    def sample_to_probe(self) -> Sample | None:
        return self.browser.sample

    def _show_jobs(self, tracked: dict[JobKey, TrackedJob]) -> None:
        self._marks &= {key for key, each in tracked.items() if not each.has_ended}
        self.jobs.follow_cursor(self.view.selected_key)
        self.jobs.marks, self.jobs.columns = self._marks, columns_for(tracked.values())
        why = "No process here writes samples, uses a model server or holds a GPU. Press 2 for every process."
        if not self.host.table.has_arrived:
            why = self.host.table.feed.sight.trouble or "Connecting…"
        self.jobs.show(list(tracked), lambda key: self._rows.of(tracked[key]), why)

    def _title(self) -> str:
        run = self.view.run
        if run is None or not run.jobs:
            return "Jobs"
        age = units.duration(self.host.table.now - min(job.tracked.job.started for job in run.own_jobs))
        return f"Jobs · {run.title}" + (
            f" · {run.verdict.state} {age}" if run.verdict.state == "running" and self.host.is_live else ""
        )

    def _set_titles(self, title: str, subtitle: str) -> None:
        if (title, subtitle) != self._titles:
            self._titles = (title, subtitle)
            self._box.border_title, self._box.border_subtitle = Content(one_line(title)), Content(one_line(subtitle))

    def _lines(self, width: int, chart_rows: int) -> list[list[Span]]:
        run = self.view.run
        lines = glance(run, width, chart_rows) if run else []
        if run and lines and self.view.is_showing_the_newest:
            log = f", with the log {run.unattended.log_path} (l)" if run.unattended.log_path else ""
            lines += wrap(f"No job is running. The newest samples are {run.spec.paths[0]}{log}", width, "accent")
        if (new_job := self.view.new_job) and new_job.text:
            lines.append([(f"Restarted at {units.clock(new_job.started.at)} ", "dim"), new_job.line])
        return lines

    def _kinds_of_gpu(self) -> str:
        kinds = Counter((gpu.name or "unknown").removeprefix("NVIDIA ") for gpu in self.host.gpus.present)
        return " · ".join(f"{count} × {name}" for name, count in kinds.items())

    def _gpus_in_brief(self) -> str:
        feed = self.host.gpus.feed
        if not self.host.gpus.present:
            return (
                f"No GPUs: {feed.value.unavailable}"
                if feed.value and feed.value.unavailable and not self.host.schedule.listings
                else ""
            )
        figures = f"{units.duration(feed.sight.age)} old" if feed.is_old else at_a_glance(self.host.gpus.present)
        return f"{self._kinds_of_gpu()}  {figures}"

    def _show_gpus(self, has_pane: bool) -> None:
        gpus, feed = self.host.gpus.present, self.host.gpus.feed
        self.gpus.display = has_pane
        self.gpus.set_titles(
            f"GPUs · {self._kinds_of_gpu()}", f"{units.duration(feed.sight.age)} old" if feed.is_old else ""
        )
        self.gpus.look_old(feed.is_old)
        self.gpus.show(gpus, self.host.gpus.trends["utilization"])

    def _show_tasks(self) -> None:
        from tui.screens.dialogs.tasks import TasksDialog

        if self.view.selected and (allocation := self.view.live.clusters.of(self.view.selected)):
            self.app.push_screen(TasksDialog(self.view, allocation))

    def _mark(self, tracked: TrackedJob) -> None:
        self._marks ^= {tracked.key}
        self.update("jobs")

    @on(RowList.Moved, "#jobs")
    def _job_selected(self) -> None:
        self.jobs.follow_cursor(self.jobs.cursor)
        self.view.select(self.jobs.cursor)

    @on(RowList.Chosen, "#jobs")
    def _job_opened(self) -> None:
        tracked = self.view.selected
        if tracked and tracked.scheduled:
            self._show_tasks()
        elif tracked and tracked.has_ended:
            self.frame.press(lambda key: key.answers_to("l"))
        elif tracked:
            self.frame.andon.go(self.host, "Processes", reveal=tracked.job.root)

    @on(RowList.Moved, "#samples")
    def _sample_selected(self, message: RowList.Moved) -> None:
        self.browser.moved(message)

    @on(RowList.Chosen, "#samples")
    def _sample_opened(self) -> None:
        self.frame.press(lambda key: key.answers_to("enter"))
