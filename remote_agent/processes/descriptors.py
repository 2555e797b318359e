"""What a process holds open. Only links are read, never the files behind them, so a hung mount cannot stall this."""

from __future__ import annotations

import os
import socket
import stat
from typing import Mapping, NamedTuple

from remote_agent.processes import procfs
from remote_agent.processes.networks import network_of

_ESTABLISHED, _LISTENING = b"01", b"0A"
_MOST = 4096  # descriptors read of one process


class Descriptor(NamedTuple):
    number: int
    target: str  # a path, or pipe:[inode] or socket:[inode]
    writable: bool


class Socket(NamedTuple):
    host: str
    port: int
    peer_host: str
    peer_port: int  # 0 for a listener
    network: str = ""  # the name of its loopback, if that is not the agent's

    @property
    def address(self) -> str:
        """Where the host itself reaches this end."""
        return address_in(self.network, {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(self.host, self.host), self.port)

    @property
    def peer(self) -> str:
        return address_in(self.network, self.peer_host, self.peer_port)

    def is_calling(self, listener: Socket) -> bool:
        if self.network != listener.network:
            return False
        here = self.peer_host == self.host or self.peer_host.startswith("127.")
        open_to_all = listener.host in ("0.0.0.0", "::")
        return self.peer_port == listener.port and (self.peer_host == listener.host or (here and open_to_all))


def address_in(network: str, host: str, port: int) -> str:
    if network and (host.startswith("127.") or host == "::1"):
        return f"{network}:{port}"
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


def descriptors(pid: int) -> list[Descriptor]:
    if not procfs.AVAILABLE:
        return _files_from_psutil(pid)
    # A leader that exited before its threads has none.
    return _descriptors_in(f"/proc/{pid}/fd") or _descriptors_in(f"{procfs.live_folder(pid)}/fd")


def _descriptors_in(path: str) -> list[Descriptor]:
    try:
        folder = os.open(path, os.O_RDONLY | os.O_DIRECTORY)
    except OSError:
        return []
    found = []
    try:
        for name in os.listdir(folder)[:_MOST]:
            try:
                target = os.readlink(name, dir_fd=folder)
                # The link's own mode shows how the file was opened.
                writable = target.startswith("socket:") or os.lstat(name, dir_fd=folder).st_mode & stat.S_IWUSR
            except OSError:
                continue
            found.append(Descriptor(int(name), target, bool(writable)))
    except OSError:  # it has ended
        pass
    finally:
        os.close(folder)
    return found


def _files_from_psutil(pid: int) -> list[Descriptor]:
    import psutil

    try:
        # The mode is not given on macOS, so any open file may be the one being written.
        return [Descriptor(file.fd, file.path, True) for file in psutil.Process(pid).open_files()]
    except psutil.Error:
        return []


def working_directory(pid: int) -> str | None:
    if procfs.AVAILABLE:
        return procfs.link(f"{procfs.live_folder(pid)}/cwd")
    import psutil

    try:
        return psutil.Process(pid).cwd()
    except psutil.Error:
        return None


def tcp_sockets(networks: Mapping[str, int]) -> dict[str, Socket]:
    """Listening and established sockets, by the name that a descriptor's link gives them.

    ``networks`` has a process of each network namespace that is wanted.
    """
    sockets = {}
    for network, pid in networks.items():
        folder = f"/proc/{pid}/net" if network else "/proc/net"
        for name, family in (("tcp", socket.AF_INET), ("tcp6", socket.AF_INET6)):
            for row in map(bytes.split, procfs.read_whole(f"{folder}/{name}").splitlines()[1:]):
                if row[3] in (_ESTABLISHED, _LISTENING):
                    ends = (*_endpoint(row[1], family), *_endpoint(row[2], family))
                    inode, end = row[9].decode(), Socket(*ends, network)
                    # A call that its server has yet to accept has no inode, and no descriptor.
                    sockets[f"waiting:{end}" if inode == "0" else f"socket:[{inode}]"] = end
    return sockets


def outgoing(pids: list[int]) -> tuple[str, ...]:
    """What those processes are connected to, leaving out their own clients and each other."""
    names = [item.target for pid in pids for item in descriptors(pid) if item.target.startswith("socket:")]
    table = tcp_sockets({network_of(pid): pid for pid in pids}) if names else {}
    ends = [table[name] for name in names if name in table]
    own = {end.port for end in ends if not end.peer_port}
    return tuple(dict.fromkeys(end.peer for end in ends if end.peer_port and own.isdisjoint((end.port, end.peer_port))))


def _endpoint(text: bytes, family: int) -> tuple[str, int]:
    address, _, port = text.partition(b":")
    # The kernel prints each 32-bit word in the machine's own byte order.
    words = (socket.htonl(int(address[at : at + 8], 16)) for at in range(0, len(address), 8))
    host = socket.inet_ntop(family, b"".join(word.to_bytes(4, "big") for word in words))
    return (host[7:] if host.startswith("::ffff:") else host), int(port, 16)
