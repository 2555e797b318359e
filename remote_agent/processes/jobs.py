"""Finding the jobs worth watching: what writes samples, calls or serves a model, or holds a GPU."""

from __future__ import annotations

import os
import re
import time
from dataclasses import replace
from typing import Iterable

from remote_agent import masking
from remote_agent.processes import clients, procfs
from remote_agent.processes import descriptors as held
from remote_agent.processes.entry import Entry
from remote_agent.processes.exits import oom_count_of
from remote_agent.processes.file_names import JSON_FILE, SAMPLE_FILE
from remote_agent.processes.gpu_nodes import open_nodes
from remote_agent.processes.looks import SETTLED, Look, Looks
from remote_agent.processes.matching import is_a_workload, rise, topmost
from remote_agent.processes.networks import network_of
from remote_agent.processes.open_files import Holdings, OpenFile, holdings
from remote_agent.processes.owners.finding import Owners
from remote_agent.processes.presenting import started_at
from remote_agent.processes.programs import program_of
from remote_agent.processes.protection import Protection
from remote_agent.processes.snapshot import Snapshot
from remote_agent.protocol.owners import Owner
from remote_agent.protocol.processes import Identity, Job, Pane

_MONITORS = (
    *("nvidia-smi", "nvidia-persistenced", "nv-hostengine", "nv-fabricmanager", "dcgm-exporter", "gpustat"),
    *("amd-smi", "amdsmi_cli.py", "rocm-smi", "rocm_smi.py", "rdcd"),
)


class JobFinder:
    """A job stays one for life, though it opens its file or its connection only now and then."""

    def __init__(self, owners: Owners | None = None) -> None:
        self._owners = owners or Owners()
        self._looks = Looks()
        self._calls: dict[Identity, dict[str, None]] = {}
        self._workers: set[Identity] = set()
        self._jobs: dict[Identity, Job] = {}
        self._tables: dict[str, tuple[float, dict[str, held.Socket]]] = {}  # of other networks, and when each was read
        self.named: set[Identity] = set()  # by the user

    def find(self, snapshot: Snapshot, gpu_holders: Iterable[Identity] = (), hurried: bool = False) -> tuple[Job, ...]:
        self._looks.refresh(snapshot, self._workers, hurried)
        notable = list(self._looks.notable.values())
        looks = [look for look in notable if look.network is not None or look.is_computing or look.is_tee]
        sockets = self._sockets(looks)
        tees = _tees_by_pipe(looks)
        on_gpu = {*gpu_holders, *(look.entry.identity for look in looks if look.is_computing)}
        listeners = [(look.entry, end) for look in looks for end in _sockets(look, sockets) if not end.peer_port]

        self._workers = {identity for identity in self._workers | on_gpu if identity in self._looks}
        self._workers.update(look.entry.identity for look in notable if look.is_at_work)
        feeders = self._looks.writing_to(tees)
        self._workers.update(look.entry.identity for look in feeders if _holdings(look, tees).samples)
        for look in filter(None, map(self._looks.get, self.named)):
            if self._was_named(look.entry):
                self._workers.add(look.entry.identity)
        self._note_calls(looks, sockets, listeners)
        if not self._workers:
            self._jobs = {}
            return ()

        protection = Protection(snapshot, os.getpid(), among=(look.entry for look in notable))
        workers = [self._looks.every[pid].entry for pid, _ in self._workers]
        risen = {rise(worker, snapshot, protection) for worker in workers if not protection(worker)}
        # A driver script may start its own server. Both are shown, since each has a use of its own.
        servers = [root for root in risen if program_of(root).server]
        roots = {*topmost(risen, snapshot, protection), *topmost(servers, snapshot, protection)}
        families = [[root, *snapshot.descendants(root.identity, protection)] for root in roots]
        # PID 1 is everyone's ancestor, so it takes no other job in.
        for first in (worker for worker in workers if worker.pid == 1 and is_a_workload(worker)):
            below = snapshot.descendants(first.identity, lambda entry: protection(entry) or entry in roots)
            families.append([first, *below])
        jobs = []
        for members in families:
            job, root = self._describe(members, tees, listeners, on_gpu), members[0]
            jobs.append(replace(job, wrapper=_wrapper_of(root, snapshot), owner=self._owner_of(root, snapshot)))
        self._jobs = {job.root: job for job in jobs}
        self._owners.keep_only(self._jobs)
        return tuple(sorted(jobs, key=lambda job: (job.root[1], job.root[0])))

    def _owner_of(self, root: Entry, snapshot: Snapshot) -> Owner | None:
        """A script becomes a Ray job's driver only when it connects, so a young job is asked about again."""
        before = self._jobs.get(root.identity)
        look = self._looks.get(root.identity)
        is_a_new_driver = look is not None and look.is_a_driver and not (before and before.owner)
        if before and not is_a_new_driver and (before.owner or time.time() - before.started > SETTLED):
            return before.owner or self._owners.known(root)
        return self._owners.of(root, snapshot)

    def _sockets(self, looks: list[Look]) -> dict[str, held.Socket]:
        """A host may have many containers. Each one's table is read only when a likely job in it has been looked at."""
        sockets = held.tcp_sockets({"": 0}) if any(look.network == "" for look in looks) else {}
        likely = (look for look in looks if look.network and (look.is_at_work or look.is_likely))
        tables = {}
        for network, look in {look.network or "": look for look in sorted(likely, key=lambda look: look.at)}.items():
            known = self._tables.get(network)
            is_current = known and known[0] >= look.at
            tables[network] = known if known and is_current else (look.at, held.tcp_sockets({network: look.entry.pid}))
            sockets.update(tables[network][1])
        self._tables = tables
        return sockets

    def _was_named(self, entry: Entry) -> bool:
        """For a wrapper script that was named, its interpreters are the jobs, and not each of its commands."""
        if program_of(entry).kind != "runs":
            return False
        return program_of(entry).is_interpreter or all(pid != entry.ppid for pid, _ in self.named)

    def gpu_users(self, snapshot: Snapshot) -> list[tuple[Entry, set[str]]]:
        self._looks.refresh(snapshot, self._workers, hurried=False)
        users = [(look.entry, open_nodes(look.descriptors)) for look in self._looks.every.values()]
        return [(entry, nodes) for entry, nodes in users if nodes and program_of(entry).title not in _MONITORS]

    def _note_calls(
        self, looks: list[Look], sockets: dict[str, held.Socket], listeners: list[tuple[Entry, held.Socket]]
    ) -> None:
        self._calls = {identity: calls for identity, calls in self._calls.items() if identity in self._looks}
        servers = [end for entry, end in listeners if program_of(entry).server]
        across = _calls_into_containers(servers, sockets)
        for look in looks:
            identity, program = look.entry.identity, program_of(look.entry)
            if look.network is None or program.server or program.is_engine_worker:
                continue
            ends = _sockets(look, sockets)
            own_ports = {end.port for end in ends if not end.peer_port}
            for end in ends:
                if not end.peer_port or end.port in own_ports:
                    continue
                address = across.get(end[:4])
                if (
                    identity in self._workers
                    or address
                    or any(map(end.is_calling, servers))
                    or _is_for_a_model(look, end)
                ):
                    self._workers.add(identity)
                    calls = self._calls.setdefault(identity, {})
                    if len(calls) < 16:
                        calls[address or end.peer] = None

    def _describe(
        self,
        members: list[Entry],
        tees: dict[str, Look],
        listeners: list[tuple[Entry, held.Socket]],
        on_gpu: set[Identity],
    ) -> Job:
        root, identities = members[0], [member.identity for member in members]
        looks = list(filter(None, map(self._looks.in_full, identities)))
        look, before = self._looks.get(root.identity) or Look(root, 0.0, 0.0), self._jobs.get(root.identity)
        holds = [_holdings(each, tees) for each in looks]
        written = _unique(path for each in holds for path in each.samples)
        calls = (call for identity in identities for call in self._calls.get(identity, ()))
        outputs = _unique(_outputs(look, tees))
        outputs = outputs or (before.outputs if before else ())  # a process that is exiting has closed them
        return Job(
            root=root.identity,
            title=masking.mask(program_of(root).title),
            command=masking.command_line(root.argv),
            started=started_at(root),
            parent=root.ppid,
            members=tuple(member.pid for member in members),
            cwd=look.cwd or (before.cwd if before else None),
            writes=written or (before.writes if before else ()),
            reads=_unique(look.holds.inputs),
            mentions=_unique(_paths_in(root, look.own_cwd)) if look.own_cwd or not before else before.mentions,
            outputs=outputs,
            listens=_unique(end.address for entry, end in listeners if entry.identity in identities),
            calls=_unique((*calls, *_addresses_in_arguments(root))),
            server=program_of(root).server,
            holds_gpu=not on_gpu.isdisjoint(identities),
            is_own=root.uid == os.geteuid(),
            holds_files=bool(written),
            pane=before.pane if before and before.outputs == outputs else _pane_of(root, outputs),
            oom_count=before.oom_count if before else oom_count_of(root.pid),
            may_write=_unique(path for each in holds for path in each.doubtful),
            tees=tuple(sorted({tee.entry.pid for each in looks for tee in _fed_by(each, tees)})),
            tool=next((each.tool for each in looks if each.tool), before.tool if before else None),
            names_a_model=clients.names_a_model(program_of(root)) and not program_of(root).server,
            is_contained=look.is_contained or bool(before and before.is_contained),
        )


def _unique(texts: Iterable[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(texts))


def _wrapper_of(root: Entry, snapshot: Snapshot) -> str | None:
    above = next((program for program in map(program_of, snapshot.ancestors(root)) if program.kind != "wrapper"), None)
    return masking.mask(above.title) if above and above.kind in ("script", "shell") else None


def _pane_of(root: Entry, outputs: tuple[str, ...]) -> Pane | None:
    terminal = next((path for path in outputs if path.startswith("/dev/pts/")), None)
    if terminal is None or procfs.user_ids(root.pid) != {os.geteuid()}:
        return None
    environment = procfs.environment(root.pid)
    tmux = re.fullmatch(r"(/.*),(\d+),-?\d+", environment.get("TMUX", ""))
    pane = environment.get("TMUX_PANE", "")
    if tmux and re.fullmatch(r"%\d+", pane) and procfs.user_ids(int(tmux[2])) == {os.geteuid()}:
        return Pane(terminal, tmux[1], pane, int(tmux[2]))
    return None


def _sockets(look: Look, sockets: dict[str, held.Socket]) -> list[held.Socket]:
    return [sockets[item.target] for item in look.descriptors if item.target in sockets]


def _calls_into_containers(
    servers: list[held.Socket], sockets: dict[str, held.Socket]
) -> dict[tuple[object, ...], str]:
    """The address of the server, by the client's end of each connection that it has accepted from outside."""
    contained = {(server.network, server.port): server.address for server in servers if server.network}
    return {
        (end.peer_host, end.peer_port, end.host, end.port): contained[end.network, end.port]
        for end in (sockets.values() if contained else ())
        if (end.network, end.port) in contained and end.peer_port and end.peer_host != end.host
    }


def _is_for_a_model(look: Look, end: held.Socket) -> bool:
    if not program_of(look.entry).script:
        return False
    urls = clients.urls_in_environment(*look.entry.identity)
    return end.peer_port in clients.USUAL_PORTS or any(url.may_be(end.peer_host, end.peer_port) for url in urls)


def _addresses_in_arguments(root: Entry) -> list[str]:
    program = program_of(root)
    urls = [url for url in clients.urls_in_arguments(program) if url.is_plain and url.is_numeric and not program.server]
    return [held.address_in(network_of(root.pid), url.host, url.port) for url in urls]


def _tees_by_pipe(looks: list[Look]) -> dict[str, Look]:
    """For ``job | tee FILE``."""
    tees = (look for look in looks if look.is_tee and _copies(look))
    sources = ((item.target, tee) for tee in tees for item in tee.descriptors if item.number == 0)
    return {source: tee for source, tee in sources if source.startswith("pipe:")}


def _copies(tee: Look) -> list[OpenFile]:
    return [file for file in tee.files if file.number > 2 and file.is_writable]


def _fed_by(look: Look, tees: dict[str, Look]) -> list[Look]:
    if not tees or program_of(look.entry).kind != "runs":
        return []
    return [tees[item.target] for item in look.descriptors if item.writable and item.target in tees]


def _holdings(look: Look, tees: dict[str, Look]) -> Holdings:
    copies = [file for tee in _fed_by(look, tees) for file in _copies(tee)]
    return holdings([*look.files, *copies], bool(program_of(look.entry).script)) if copies else look.holds


def _outputs(look: Look, tees: dict[str, Look]) -> Iterable[str]:
    """Where its stdout and stderr end up."""
    for item in look.descriptors:
        if item.number in (1, 2):
            own = [file for file in look.files if file.number == item.number]
            files = _copies(tees[item.target]) if item.target in tees else own
            yield from [f"{file.path} (deleted)" if file.is_deleted else file.path for file in files] or [item.target]


def _paths_in(entry: Entry, cwd: str | None) -> Iterable[str]:
    arguments = program_of(entry).arguments
    for flag, word in zip(("", *arguments), arguments):
        if word.startswith("-"):
            flag, _, word = word.partition("=")
        is_output = flag.startswith("-") and re.search(r"out|save|result|^-o$", flag) and "timeout" not in flag
        if word and (SAMPLE_FILE.search(word) or JSON_FILE.search(word) or is_output) and "://" not in word:
            yield os.path.normpath(os.path.join(cwd or "/", word))
