"""A watched folder."""

import asyncio
import logging
import os
import re
import stat
import time
import uuid
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from ecgscreen.errors import InputError, SetupError
from ecgscreen.files import MIB, load
from ecgscreen.formats import wfdb
from ecgscreen.formats.completeness import looks_whole
from ecgscreen_stream import metrics
from ecgscreen_stream.gateway.outbox import Outbox
from ecgscreen_stream.publish import Message, as_message, recording_message

SENT = ".sent"
TEMPORARY = (".tmp", ".part", ".partial", ".filepart", ".crdownload", "~")
SCAN_INTERVAL_S = 0.5
AT_ONCE = 16

Stamp = tuple[int, int, int]

log = logging.getLogger(__name__)


@dataclass
class WatchedFolder:
    root: Path
    settle_s: float
    patience_s: float
    """A file that has not changed for this long is sent, whole or not, and so gets its reject."""
    keep_sent: bool
    _unchanged: dict[Path, tuple[Stamp, float]] = field(default_factory=dict)
    _look_again_at: dict[tuple[Path, Stamp], float] = field(default_factory=dict)
    _companions: dict[Path, set[str]] = field(default_factory=dict)
    """The names of each WFDB header's other files, at the last scan."""

    async def serve(self, outbox: Outbox) -> None:
        if not os.access(self.root, os.W_OK):
            raise SetupError(f"{self.root} must be writable, so that sent files can be moved.")
        while True:
            due = iter(await asyncio.to_thread(self._due))

            async def take_all(files: Iterator[Path] = due) -> None:
                for file in files:
                    if not await self._take(file, outbox):
                        return

            await asyncio.gather(*(take_all() for _ in range(AT_ONCE)))
            await asyncio.sleep(SCAN_INTERVAL_S)

    def _due(self) -> list[Path]:
        """By our own clock, since a file's times may come from another machine's."""
        now, before, self._unchanged = time.monotonic(), self._unchanged, {}
        for file in self._files():
            if stamp := _stamp(file):
                known = before.get(file)
                self._unchanged[file] = known if known and known[0] == stamp else (stamp, now)
        self._look_again_at = {key: at for key, at in self._look_again_at.items() if at > now}
        return [
            file
            for file, (stamp, since) in self._unchanged.items()
            if now - since >= self.settle_s and (file, stamp) not in self._look_again_at
        ]

    def _files(self) -> Iterator[Path]:
        self._companions = {}
        for folder, subfolders, names in os.walk(self.root):
            subfolders[:] = [name for name in subfolders if not name.startswith(".")]
            records = {name.removesuffix(".hea") for name in names if name.endswith(".hea")}
            for name in sorted(names):
                file = Path(folder, name)
                if file.stem in records and wfdb.is_companion(file):
                    self._companions.setdefault(file.with_suffix(".hea"), set()).add(name)
                elif not name.startswith(".") and not name.lower().endswith(TEMPORARY):
                    yield file

    async def _take(self, file: Path, outbox: Outbox) -> bool:
        """False while Kafka is away."""
        stamp, since = self._unchanged[file]
        message, is_whole = await asyncio.to_thread(_message, file)
        may_grow = not is_whole and time.monotonic() - since < self.patience_s
        if may_grow or _stamp(file) != stamp:
            self._look_again_at[file, stamp] = time.monotonic() + self.settle_s
            return True
        if not await outbox.send("folder", message.topic, message.value):
            return False
        try:
            self._put_away(file, stamp, keep=self.keep_sent or not is_whole)
        except OSError as error:
            metrics.TURNED_AWAY.labels("folder", "cannot_move").inc()
            log.warning("A file was sent, but cannot be moved to %s: %s", SENT, error.strerror)
            self._look_again_at[file, stamp] = time.monotonic() + self.patience_s
        return True

    def _put_away(self, file: Path, stamp: Stamp, keep: bool) -> None:
        if _stamp(file) != stamp:
            return  # A cart has used the name again.
        (self.root / SENT).mkdir(exist_ok=True)  # Whoever empties it may remove it.
        parts = self._parts_of(file) if file.suffix == ".hea" else []
        # Carts reuse names, and nothing may be overwritten.
        mark = uuid.uuid4().hex[:12]
        moved = [
            each.rename(self.root / SENT / f"{mark}-{each.name[-200:]}") for each in (file, *parts)
        ]
        if _stamp(moved[0]) != stamp:
            moved[0].rename(file.with_name(moved[0].name))  # It changed in that very instant.
        elif not keep:
            for each in moved:
                each.unlink()

    def _parts_of(self, header: Path) -> list[Path]:
        """Without listing the folder again, which would make a backlog take quadratic time."""
        names, own = self._companions.get(header, set()), re.escape(header.stem) + r"\.\w+"
        with suppress(InputError):  # A signal file may have come since the scan.
            names |= {each for each in wfdb.names_in(load(header, MIB)) if re.fullmatch(own, each)}
        beside = map(header.with_name, names)
        return [each for each in beside if wfdb.is_companion(each) and os.path.lexists(each)]


def _stamp(file: Path) -> Stamp | None:
    """None for all but a plain file: a link could lead anywhere, and a pipe would block."""
    try:
        status = file.lstat()
    except OSError:
        return None
    return (
        (status.st_ino, status.st_size, status.st_mtime_ns)
        if stat.S_ISREG(status.st_mode)
        else None
    )


def _message(file: Path) -> tuple[Message, bool]:
    """What to send, and whether that is a whole ECG."""
    outcome = recording_message(file)
    return as_message(outcome), isinstance(outcome, Message) and looks_whole(outcome.value)
