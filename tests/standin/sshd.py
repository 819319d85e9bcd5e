"""OpenSSH's own server on pretend hosts, with keys and an account that exist only there."""

import subprocess
from pathlib import Path

SSHD = Path("/usr/sbin/sshd")
USER = "admin"


def new_key(path):
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", path], check=True)
    return path.with_suffix(".pub").read_text()


class PrivateSshd:
    """`shells` has each host's login shell. The servers end with their hosts."""

    def __init__(self, folder, hosts, shells, variables):
        self.folder, self.hosts, self.config = folder, hosts, folder / "ssh_config"
        self._user_key, self._host_key = new_key(folder / "user"), new_key(folder / "host")
        self._names = list(shells)
        (folder / "banner").write_text('Welcome {"exit_code": 0}\n')
        self.reset()
        for name, shell in shells.items():
            self._start(name, shell, variables)

    def reset(self):
        """Every host trusts the user, and the user every host."""
        known = "".join(f"{name} {self._host_key}" for name in self._names)
        (self.folder / "known_hosts").write_text(known)
        self.config.write_text(
            f"User {USER}\nIdentityFile {self.folder}/user\nIdentitiesOnly yes\n"
            f"IdentityAgent none\nUserKnownHostsFile {self.folder}/known_hosts\n"
            "GlobalKnownHostsFile none\n"
        )
        for name in self._names:
            self.temporary(name).mkdir(parents=True, exist_ok=True)
            (self.home(name) / "authorized").write_text(self._user_key)

    def home(self, name):
        return self.folder / name

    def temporary(self, name):
        return self.home(name) / "tmp"

    def _start(self, name, shell, variables):
        home = self.home(name)
        account = f"{USER}:*:0:0::{home}:{shell}\n"
        (home / "passwd").write_text(account + Path("/etc/passwd").read_text())
        (home / ".config/fish").mkdir(parents=True)
        for file in (".bashrc", ".cshrc", ".zshenv", ".config/fish/config.fish"):
            (home / file).write_text("printf 'Quota: {almost full'\n")
        variables = variables | {"TMPDIR": self.temporary(name)}
        assignments = " ".join(f'"{key}={value}"' for key, value in variables.items())
        (home / "sshd_config").write_text(
            f"HostKey {self.folder}/host\nAuthorizedKeysFile {home}/authorized\nStrictModes no\n"
            f"PermitRootLogin yes\nPidFile none\nBanner {self.folder}/banner\n"
            f"SetEnv {assignments}\n"
        )
        start = (
            'mount --bind "$1/passwd" /etc/passwd && mount -t tmpfs run /run && mkdir /run/sshd '
            '&& exec "$0" -f "$1/sshd_config" -E "$1/sshd.log"'
        )
        subprocess.run(self.hosts[name].argv("sh", "-c", start, SSHD, home), check=True)
