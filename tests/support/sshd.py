"""OpenSSH's own server on loopback, with keys, config and a home of its own."""

import getpass
import os
import socket
import subprocess

from tests.support import needs
from tests.support.waiting import wait_for
from tui.hosts.address import Address, Destination


def make_key(path, passphrase="", kind="ed25519"):
    subprocess.run([needs.program("ssh-keygen"), "-q", "-t", kind, "-N", passphrase, "-f", path], check=True)
    return path.with_name(f"{path.name}.pub").read_text()


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


class Sshd:
    def __init__(self, folder, *more_config):
        self.folder = folder
        self.home = folder / "home"
        self.key = folder / "user_key"
        self.authorized_keys = folder / "authorized_keys"
        self.known_hosts = folder / "known_hosts"
        self.config = folder / "ssh_config"
        self.port = free_port()
        self._more_config = more_config

    def __enter__(self):
        program = needs.program("sshd")
        self.home.mkdir(parents=True)
        self.host_key = make_key(self.folder / "host_key")
        self.authorized_keys.write_text(make_key(self.key))
        self.known_hosts.write_text(f"box-key {self.host_key}[127.0.0.1]:{self.port} {self.host_key}")
        self.config.write_text(self.client_config())
        settings = (
            *self._more_config,
            f"ListenAddress 127.0.0.1:{self.port}",
            f"HostKey {self.folder}/host_key",
            f"AuthorizedKeysFile {self.authorized_keys}",
            f"SetEnv HOME={self.home} XDG_STATE_HOME={self.home}/state",
            *("PidFile none", "StrictModes no", "UsePAM no", "PasswordAuthentication no", "PermitUserRC no"),
            *("KbdInteractiveAuthentication no", "AllowTcpForwarding no", "MaxStartups 200"),
        )
        (self.folder / "sshd_config").write_text("\n".join(settings) + "\n")
        if os.geteuid() == 0:
            os.makedirs("/run/sshd", exist_ok=True)
        log = self.folder / "sshd.log"
        self.process = subprocess.Popen([program, "-D", "-f", self.folder / "sshd_config", "-E", log])
        wait_for(lambda: log.exists() and "listening" in log.read_text(), "sshd to listen")
        return self

    def __exit__(self, *exception):
        self.process.terminate()
        self.process.wait()

    def client_config(self, *first, names="box", port=None):
        """Settings given ``first`` win, as they do in any ssh_config."""
        usual = (
            *("HostName 127.0.0.1", f"Port {port or self.port}", f"User {getpass.getuser()}", "IdentitiesOnly yes"),
            *(f"IdentityFile {self.key}", f"UserKnownHostsFile {self.known_hosts}", "GlobalKnownHostsFile /dev/null"),
            *(["HostKeyAlias box-key"] if port else []),
        )
        return f"Host {names}\n" + "".join(f"  {line}\n" for line in (*first, *usual))

    @property
    def options(self):
        return ("-H", "box", "-F", str(self.config))

    def address(self, **changes):
        return Address(**{"name": "box", "destination": Destination("box"), "ssh_config": str(self.config)} | changes)
