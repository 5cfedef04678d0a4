"""Reading a metrics.jsonl while a run is writing it."""

import math
import os
from pathlib import Path
from typing import Any, BinaryIO

import msgspec

from pinbook_shared.errors import InputError
from pinbook_shared.plot import PlotData

LONGEST_LINE = 1 << 20
MOST_METRICS = 200
REMEMBERED_BYTES = 256

decode_row = msgspec.json.Decoder(
    dict[str, float | bool | str | list[Any] | dict[str, Any] | None]
).decode


class MetricsFile:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.version = 0
        """Grows whenever `series` or `problem` may have changed."""
        self._stamp: object = None
        self._inode: int | None = None
        self._start_over()

    def refresh(self) -> None:
        """Read the lines that are new, or all of them if the file has been replaced."""
        try:
            with self.path.open("rb") as file:
                status = os.fstat(file.fileno())
                if self._changed((status.st_ino, status.st_size, status.st_mtime_ns)):
                    if status.st_ino != self._inode or not self._continues(file):
                        self._start_over(status.st_ino)
                    self._read(file)
        except OSError as error:
            if self._changed(error.errno):
                self._start_over()
                missing = isinstance(error, FileNotFoundError)
                self.problem = "waiting for metrics" if missing else str(error)

    def _changed(self, stamp: object) -> bool:
        changed, self._stamp = stamp != self._stamp, stamp
        self.version += changed
        return changed

    def _start_over(self, inode: int | None = None) -> None:
        self.series: dict[str, PlotData] = {}
        self.problem = ""
        self._inode = inode
        self._offset = self._lines = 0
        self._last_bytes = b""

    def _continues(self, file: BinaryIO) -> bool:
        """A new file can get the inode of the old one, so look at the content too."""
        file.seek(self._offset - len(self._last_bytes))
        return file.read(len(self._last_bytes)) == self._last_bytes

    def _read(self, file: BinaryIO) -> None:
        while True:
            file.seek(self._offset)
            block = file.read(LONGEST_LINE)
            # What follows the last line end is still being written.
            whole = block[: block.rfind(b"\n") + 1]
            if not whole:
                if len(block) == LONGEST_LINE:
                    self.problem = f"stopped at line {self._lines + 1}, which is over 1 MiB long"
                return
            for line in whole.split(b"\n")[:-1]:
                self._lines += 1
                try:
                    self._add(line)
                except (msgspec.DecodeError, ValueError, RecursionError) as error:
                    if line.strip():
                        self.problem = f"skipped line {self._lines}: {error}"
            self._offset += len(whole)
            self._last_bytes = whole[-REMEMBERED_BYTES:]

    def _add(self, line: bytes) -> None:
        row = decode_row(line)
        step = row.pop("step", None)
        if type(step) is not float:
            raise InputError("it has no step")
        for name, value in row.items():
            if value is None:
                value = math.nan
            elif type(value) is not float:
                continue
            if name not in self.series:
                if len(self.series) == MOST_METRICS:
                    self.problem = f"showing only the first {MOST_METRICS} metrics"
                    continue
                self.series[name] = PlotData()
            self.series[name].append(step, value)
