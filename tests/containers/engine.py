"""`docker build`, `docker run` and `apptainer` for a machine with no daemon and no registry.

buildah builds, and bubblewrap runs with Docker's capabilities and its 64 MiB of /dev/shm. The
recipes get bases that mmdebstrap made, and Debian's source of Open MPI.
"""

import argparse
import json
import os
import subprocess
import sys
from pathlib import Path

CAPABILITIES = """AUDIT_WRITE CHOWN DAC_OVERRIDE FOWNER FSETID KILL MKNOD NET_BIND_SERVICE NET_RAW
SETFCAP SETGID SETPCAP SETUID SYS_CHROOT"""
KEPT = Path(__file__).parents[2] / ".real/containers"


def buildah(store, *words, **options):
    """Cache mounts lie in buildah's TMPDIR, and so outlive the store."""
    argv = ["buildah", "--root", store / "root", "--runroot", store / "run", "--storage-driver=vfs"]
    env = os.environ | {"TMPDIR": str(KEPT)}
    options = {"stdout": subprocess.PIPE, "text": True, "check": True} | options
    return subprocess.run([*argv, *words], env=env, **options)


def describe(store, image):
    return json.loads(buildah(store, "inspect", "--type=image", image).stdout)


def root_of(store, image):
    """The image's files, which nothing may change."""
    link = store / describe(store, image)["FromImageID"]
    if not link.exists():
        container = buildah(store, "from", "--pull-never", image).stdout.strip()
        link.symlink_to(buildah(store, "mount", container).stdout.strip())
    return link.resolve()


def with_bases(words, base, build_base):
    ours = "INSTALL_ARGS=--source debian"
    if channel := os.environ.get("OMPIBUILD_CHANNEL"):
        ours += f" --channel {channel}"
    given = [word for word in words if word.startswith("INSTALL_ARGS=")]
    if not any("--from-pack" in word for word in given):
        words = [word.replace("INSTALL_ARGS=", f"{ours} ") for word in words]
    added = [f"BASE={base}", f"BUILD_BASE={build_base}", *([] if given else [ours])]
    return [*(f"--build-arg={each}" for each in added), *words]


def docker_build(store, words):
    words = with_bases(words, "localhost/base", "localhost/site")
    how = ["bud", "--isolation=chroot", "--pull-never"]
    return buildah(store, *how, *words, stdout=None, check=False).returncode


def docker_run(store, words):
    parser = argparse.ArgumentParser(allow_abbrev=False)
    for flag in ("--rm", "--read-only"):
        parser.add_argument(flag, action="store_true")
    for flag in ("--tmpfs", "-v", "-e"):
        parser.add_argument(flag, action="append", default=[])
    for flag, default in {"--gpus": "", "--user": "0", "-w": "/", "--network": "none"}.items():
        parser.add_argument(flag, default=default)
    parser.add_argument("image")
    parser.add_argument("command", nargs=argparse.REMAINDER)
    args = parser.parse_args(words)
    root, config = root_of(store, args.image), describe(store, args.image)["OCIv1"]["config"]
    argv = ["bwrap", "--die-with-parent", "--unshare-pid", "--unshare-ipc", "--clearenv"]
    argv += [] if args.network == "host" else ["--unshare-net"]
    argv += ["--ro-bind", root] if args.read_only else ["--overlay-src", root, "--tmp-overlay"]
    argv += ["/", "--proc", "/proc", "--dev", "/dev", "--ro-bind", "/sys", "/sys"]
    for file in ("/etc/resolv.conf", "/etc/hosts"):
        argv += ["--ro-bind", file, file] if (root / file[1:]).exists() else []
    argv += ["--remount-ro", "/dev", "--size", str(64 << 20)]
    for folder in ("/dev/shm", *args.tmpfs):
        argv += ["--perms", "1777", "--tmpfs", folder]
    for volume in args.v:
        argv += ["--bind", *volume.split(":")]
    for variable in (f"HOME={'/root' if args.user == '0' else '/'}", *config["Env"], *args.e):
        argv += ["--setenv", *variable.split("=", 1)]
    argv += ["--chdir", args.w, "--cap-drop", "ALL"]
    argv += [word for name in CAPABILITIES.split() for word in ("--cap-add", f"CAP_{name}")]
    argv += ["setpriv", f"--reuid={args.user}", f"--regid={args.user}", "--clear-groups"]
    return subprocess.call([*argv, *(args.command or config["Cmd"])])


def apptainer(store, program, verb, *words):
    """As an ordinary user, as on a cluster. The host's /dev/shm is one of 64 MiB."""
    if verb == "build":
        bases = with_bases(words, store / "base.tar", store / "site.tar")
        words = ["--build-arg=BOOTSTRAP=docker-archive", *bases]
    elif Path("/dev/fuse").stat().st_mode & 0o006 != 0o006:
        words = ["--unsquash", *words]  # This user cannot mount the image.
    script = 'mount -t tmpfs -o size=64m shm /dev/shm && exec "$@"'
    user = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]
    argv = ["unshare", "--mount", "sh", "-c", script, "sh", *user]
    return subprocess.call([*argv, program, verb, *words])


if __name__ == "__main__":
    store, program, verb, *words = sys.argv[1:]
    if program == "docker":
        sys.exit({"build": docker_build, "run": docker_run}[verb](Path(store), words))
    sys.exit(apptainer(Path(store), program, verb, *words))
