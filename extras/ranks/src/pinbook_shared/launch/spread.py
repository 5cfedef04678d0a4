"""A run on several ranks, seen from outside them: start it, and record how it ended."""

import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from ..console import note
from ..errors import InputError, RunFailed
from ..run.active import OtherData
from ..run.folder import remove_half_written
from ..run.metrics import read_metrics
from ..run.record import CURVES_FILE, METRICS_FILE, RunRecord, read_record, write_record
from ..run.request import Request
from ..run.view import RunView
from .launchers import Command
from .links import Ended
from .plan import Plan
from .supervisor import supervise


@dataclass(frozen=True)
class Launcher:
    name: str
    command: Command

    def lead(self, package: str, request: Request, folder: Path, record: RunRecord) -> RunRecord:
        """On host 0, whose first rank writes to `folder`."""
        record.status, record.error = "running", None
        write_record(folder, record)
        clock_zero = time.monotonic() - record.seconds
        try:
            ending = self._supervise(package, request, folder, record)
        except InputError as error:
            ending = Ended("bad_input", str(error))
        except KeyboardInterrupt:
            ending = Ended("interrupted")
        record = read_record(folder)
        # Once rank 0 has written the result, nothing that befalls the others can spoil it.
        if record.status == "finished":
            return record
        record.status = "interrupted" if ending.how == "interrupted" else "crashed"
        record.error = ending.cause or None
        record.seconds = round(time.monotonic() - clock_zero, 2)
        with suppress(OSError):  # A full disk.
            remove_half_written(folder)
            write_record(folder, record)
            if history := read_metrics(folder / METRICS_FILE):
                RunView(history).save(folder / CURVES_FILE)
        raise _error(ending)

    def join(self, package: str, request: Request, record: RunRecord) -> None:
        """On the other hosts, which write nothing."""
        ending = self._supervise(package, request, None, record)
        if ending.how != "finished":
            raise _error(ending)

    def _supervise(
        self, package: str, request: Request, folder: Path | None, record: RunRecord
    ) -> Ended:
        paths = [None if path is None else str(path) for path in (folder, request.data)]
        plan = Plan(package, request.layout, record, paths[0], paths[1], request.expected_data)
        return supervise(self.name, self.command, plan)


def _error(ending: Ended) -> BaseException:
    if ending.details:
        note(ending.details.rstrip())
    kinds = {"interrupted": KeyboardInterrupt, "bad_input": InputError, "other_data": OtherData}
    return kinds.get(ending.how, RunFailed)(ending.cause)
