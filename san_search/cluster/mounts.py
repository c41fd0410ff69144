"""Mounting the folders of the results' volume at their usual paths on an AWS head."""

import os
import subprocess
import time
from datetime import datetime
from pathlib import Path

from san_search.support.errors import SanSearchError

#: Where the volume itself is mounted, where cron keeps each user's table, and where the system lists its disks.
VOLUME, CRONTABS, DEVICES = Path("/mnt/san-search"), Path("/var/spool/cron"), Path("/dev")
DEVICE_SECONDS = 180


def store() -> Path:
    return Path.home() / "san-search-store"


def await_device(volume: str, attached_as: str) -> Path:
    """Return the volume's device, which Linux names by the volume's id, or on older machines after `attached_as`."""
    by_id = DEVICES / f"disk/by-id/nvme-Amazon_Elastic_Block_Store_{volume.replace('-', '')}"
    names = by_id, DEVICES / attached_as.replace("/dev/sd", "xvd")
    deadline = time.monotonic() + DEVICE_SECONDS
    while not (device := next((name for name in names if name.exists()), None)):
        if time.monotonic() > deadline:
            raise SanSearchError(f"{volume} has not appeared as {by_id}; run `ray up` again")
        time.sleep(1)
    return device


def format_blank(device: Path) -> None:
    """Format the device, unless it has a file system already, whatever the volume's tags say."""
    if not _as_root("blkid", "--probe", device, allowed_codes=(0, 2)):
        _as_root("mkfs.ext4", "-q", "-m", "0", device)


def mount_results(device: Path) -> None:
    """Mount the volume, and from it the store and MLflow's folder."""
    if not os.path.ismount(VOLUME):
        _as_root("mkdir", "-p", VOLUME)
        _as_root("mount", device, VOLUME)
    # The user may have enlarged the volume.
    _as_root("resize2fs", device)
    # MLflow reads the password for a schedule from its own folder.
    for name, folder in (("store", store()), ("mlflow", Path.home() / ".mlflow")):
        folder.mkdir(0o700, exist_ok=True)
        _bind(folder, VOLUME / name)


def mount_crontabs() -> None:
    """Mount the crontabs. Ray must be up, because a schedule that fell due during a stop runs at once."""
    if not os.path.ismount(VOLUME):
        raise SanSearchError(f"{VOLUME} is not mounted")
    _bind(CRONTABS, VOLUME / "crontabs")
    _as_root("systemctl", "restart", "crond")


def has_files(folder: Path) -> bool:
    return folder.exists() and bool(_as_root("find", "-H", folder, "-not", "-type", "d", "-print", "-quit"))


def _bind(folder: Path, kept: Path) -> None:
    """Mount `kept` at `folder`. The first time, create `kept` as a copy of `folder`, with its owners and modes."""
    if os.path.ismount(folder):
        return
    if not kept.exists():
        draft = kept.with_suffix(".partial")
        _as_root("rm", "-rf", draft)
        _as_root("cp", "-aHT", folder, draft)
        _as_root("sync", "--file-system", draft)
        _as_root("mv", "-T", draft, kept)
    if has_files(folder):
        # Otherwise these would be hidden now, and used in place of the real ones after a reboot.
        aside = folder.with_name(f"{folder.name}.before-{datetime.now():%Y%m%d-%H%M%S}")
        _as_root("mv", "-T", folder, aside)
        _as_root("mkdir", "-m", "700", folder)
        print(f"The files that were in {folder} on the head's own disk are now in {aside}.")
    _as_root("mount", "--bind", kept, folder)


def _as_root(*command: str | Path, allowed_codes: tuple[int, ...] = (0,)) -> str:
    """Run a command with sudo, and return what it printed."""
    done = subprocess.run(["sudo", *command], stdin=subprocess.DEVNULL, capture_output=True, text=True)
    if done.returncode not in allowed_codes:
        raise SanSearchError(f"{command[0]} failed: {' '.join(done.stderr.split())[-300:]}")
    return done.stdout
