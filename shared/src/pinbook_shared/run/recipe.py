"""A recipe as a library: run it, then predict and evaluate from the run."""

import dataclasses
import importlib
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import nullcontext, suppress
from datetime import datetime, timezone
from functools import cached_property, partial
from pathlib import Path
from types import ModuleType
from typing import Any, Generic, Literal, Protocol

from msgspec.structs import replace

from ..console import note
from ..devices import card_count, require_device
from ..errors import InputError
from ..files import sha256_file
from ..lazy import collector_paused
from ..manifest import DEFAULT_PROFILE, MANIFEST_FILE, Manifest, read_manifest
from .active import DryRun, OtherData, Run
from .folder import own_run_folder
from .identity import describe_environment
from .record import (
    MODEL_FOLDER,
    RECORD_FILE,
    SEEN_FILE,
    RunRecord,
    read_finished_record,
    read_record,
    write_record,
)
from .request import Request, complete_request, require_same
from .saved import SavedRun, require_whole_model
from .settings import (
    NeedsLabels,
    S,
    TrainingOnly,
    build_settings,
    changes_that_matter,
    marked,
    settings_values,
)
from .standing import JOB_FILES


class Launcher(Protocol):
    """Spreads a run over ranks. It is a plug-in, which `launcher` in recipe.toml names."""

    def lead(
        self, package: str, request: Request, folder: Path, record: RunRecord
    ) -> RunRecord: ...

    def join(self, package: str, request: Request, record: RunRecord) -> None: ...


class Recipe(Generic[S]):
    """Ties a package's settings to its `training` and `inference` modules, imported on use."""

    def __init__(
        self,
        package: str,
        settings_type: type[S],
        outputs: Sequence[str] = (),
        *,
        loads_data: bool = False,
        forks: bool = False,
        predicts: Literal["texts", "rows", "files"] = "files",
    ) -> None:
        """`outputs` names what else `train` puts in the run folder, so that it replaces nothing.

        With `loads_data`, `data.load(settings, run)` comes before `training` is imported, so bad
        data is refused at once. What it returns is the third argument of `train`.

        `forks` says that a run uses one core, or its `threads`, and that the framework works after
        a fork. A sweep then imports it only once.

        `predicts` says what a line of standard input is: a text, a table's row or a file's name.
        """
        self.predicts = predicts
        self.loads_data = loads_data
        self.forks = forks
        self.package = package
        self.outputs = outputs
        self.settings_type = settings_type

    @cached_property
    def manifest(self) -> Manifest:
        # A wheel carries the manifest inside the package; a checkout has it above src/.
        installed = self._package_folder / MANIFEST_FILE
        in_checkout = self._package_folder.parent.parent / MANIFEST_FILE
        return read_manifest(installed if installed.exists() else in_checkout)

    def settings(self, profile: str = DEFAULT_PROFILE, /, **changes: Any) -> S:
        """A profile's settings, with changes."""
        values = self.manifest.settings_of(profile, changes)
        return build_settings(self.settings_type, values)

    def run(
        self,
        settings: S | None = None,
        workdir: str | Path | None = None,
        *,
        profile: str | None = None,
        data: str | Path | None = None,
        seed: int | None = None,
        resume: bool = False,
        nproc: int | None = None,
    ) -> RunRecord:
        """Train into `workdir`. `profile` gives the claims, and whatever is not passed."""
        request = complete_request(
            self.manifest,
            profile=profile,
            data=None if data is None else Path(data),
            out=None if workdir is None else Path(workdir),
            seed=seed,
            overrides={} if settings is None else settings_values(settings),
            resume=resume,
            nproc=nproc,
        )
        return self.carry_out(request)[1]

    def carry_out(self, request: Request) -> tuple[Path, RunRecord]:
        self.settings(request.profile, **request.overrides)  # A bad one leaves no folder.
        _require_cards(self.manifest, request.layout.nproc)
        with own_run_folder(request, self.manifest.name, self.outputs) as folder:
            is_recorded = (folder / RECORD_FILE).exists()
            if is_recorded and read_record(folder).status != "queued":
                # The profile may have gained a setting since, which this run did not have.
                settings = build_settings(self.settings_type, request.overrides)
                return folder, self._resume(request, settings, folder)
            if request.resume and not is_recorded:
                note(f"{folder} holds no run to resume, so a new one starts.")
            return folder, self._start(request, folder, self.new_record(request))

    def queue(self, request: Request) -> RunRecord:
        """Record a run that is to start elsewhere, with --resume."""
        record = replace(self.new_record(request), status="queued", job=None)
        if request.resume and request.out and (request.out / RECORD_FILE).exists():
            earlier = read_record(request.out)
            settings = build_settings(self.settings_type, request.overrides)
            self._require_settings_of(earlier, settings, request.out)
            return earlier
        with own_run_folder(request, self.manifest.name, [*self.outputs, *JOB_FILES]) as folder:
            write_record(folder, record)
        return record

    def join(self, request: Request) -> None:
        """Train this host's ranks of a run that host 0 keeps."""
        _require_cards(self.manifest, request.layout.nproc)
        self._launcher.join(self.package, request, self.new_record(request))

    def predict(
        self, run_dir: str | Path, source: str | Path, /, **changes: Any
    ) -> Iterator[dict[str, Any]]:
        """One result for each example in `source`, in its order."""
        predict, _ = self.predictor(run_dir, changes)
        return predict(Path(source))

    def predictor(
        self, run_dir: str | Path, changes: Mapping[str, Any]
    ) -> tuple[Callable[[Path], Iterator[dict[str, Any]]], S]:
        """`predict` for any number of inputs, and the settings that it uses."""
        require_device(self.manifest)
        saved = self.load(run_dir, changes)
        self._refuse_unused(saved, "predict", TrainingOnly, NeedsLabels)
        return partial(self.module("inference").predict, saved), saved.settings

    def evaluate(
        self, run_dir: str | Path, data: str | Path, /, **changes: Any
    ) -> dict[str, float]:
        """The run's metrics on other labelled data."""
        require_device(self.manifest)
        saved = self.load(run_dir, changes)
        self._refuse_unused(saved, "evaluate", TrainingOnly)

        def find_seen() -> bytearray | None:
            again = self.load_again(saved.record, saved.folder, Path(data), saved.settings)
            return again[0].seen if again else None

        scored = dataclasses.replace(saved, source=Path(data), find_seen=find_seen)
        return {**self.module("inference").evaluate(scored, Path(data)), **scored.counts}

    def load(self, run_dir: str | Path, changes: Mapping[str, Any] | None = None) -> SavedRun[S]:
        folder = Path(run_dir)
        record = read_finished_record(folder)
        if record.recipe != self.manifest.name:
            raise InputError(f"{folder} is a run of {record.recipe}, not of {self.manifest.name}")
        require_whole_model(folder, record)
        settings = build_settings(self.settings_type, {**record.settings, **(changes or {})})
        self._require_settings_of(record, settings, folder)
        if record.model_source not in (None, self.model_source()):
            note(f"model.py has changed since {folder} was trained, and the new code is used.")
        return SavedRun(folder, record, settings)

    def train(self, run: Run) -> None:
        """This process's part of a run, from start to end."""
        settings = build_settings(self.settings_type, run.record.settings)
        try:
            loaded = [self._load_data(settings, run)] if self.loads_data else []
            if run.record.fold and not run.took_fold:
                raise InputError(
                    "there can be no folds here: the data brings its own parts, or the recipe's "
                    "data.py does not pass `run.fold` to its split"
                )
            metrics = self.module("training").train(settings, run, *loaded)
            run.finish(metrics, self._changes(settings, run.record))
        except BaseException as error:
            # On a full disk the status stays "running", as it does after a kill.
            with suppress(OSError):
                if isinstance(error, KeyboardInterrupt):
                    run.end("interrupted")
                else:
                    run.end("crashed", f"{type(error).__name__}: {error}")
            if run.awaited_data and run.record.data["path"] and isinstance(error, InputError):
                raise OtherData(str(error)) from error
            raise

    def new_record(self, request: Request) -> RunRecord:
        record = RunRecord(
            recipe=self.manifest.name,
            profile=request.profile,
            seed=request.seed,
            fold=request.fold,
            settings=settings_values(self.settings(request.profile, **request.overrides)),
            ranks=request.layout.size,
            hosts=request.layout.nnodes,
            started=datetime.now(timezone.utc).isoformat(timespec="milliseconds"),
            model_source=self.model_source(),
            data={"path": request.data and str(request.data)},
            pretrained=request.pretrained,
            **self._environment(),
        )
        return replace(record, asked=record.checksum_of_request())

    def load_again(
        self, record: RunRecord, folder: Path, data: Path | None, settings: S | None = None
    ) -> tuple[Run, Any] | None:
        """A stand-in for the run, and what `data.load` gave it. None for other content."""
        if self.loads_data:
            with suppress(InputError):
                settings = settings or build_settings(self.settings_type, record.settings)
                run = DryRun(self.manifest, record, folder, data)
                return run, self.module("data").load(settings, run)
        return None

    def _load_data(self, settings: S, run: Run) -> Any:
        if run.record.data["path"] and (path := run.data()):
            run.data_is_the_same = lambda: bool(self.load_again(run.record, run.folder, path))
        return self.module("data").load(settings, run)

    def _refuse_unused(self, saved: SavedRun[S], action: str, *markers: type) -> None:
        recorded = build_settings(self.settings_type, saved.record.settings)
        for name in (name for marker in markers for name in marked(self.settings_type, marker)):
            if getattr(saved.settings, name) != getattr(recorded, name):
                raise InputError(
                    f"`{action}` does not use the setting {name}, so it would change nothing. "
                    f"The run has {name}={getattr(recorded, name)}"
                )

    def _start(self, request: Request, folder: Path, record: RunRecord) -> RunRecord:
        if request.layout.size > 1:
            return self._launcher.lead(self.package, request, folder, record)
        expected = request.expected_data
        self.train(Run(self.manifest, record, folder, request.data, expected_data=expected))
        return record

    def _changes(self, settings: S, record: RunRecord) -> list[str]:
        """What separates a run from its profile's claims. `batch_size` counts for each rank."""
        reference = self.settings(record.profile)
        changed = changes_that_matter(settings, reference)
        if record.fold:
            changed.append("the split")
        if record.ranks > 1:
            changed = [name for name in changed if name != "batch_size"]
            batch, claimed = (getattr(each, "batch_size", None) for each in (settings, reference))
            if batch is None or batch * record.ranks != claimed:
                changed.append(f"the batch ({record.ranks} ranks)")
        return changed

    def _resume(self, request: Request, settings: S, folder: Path) -> RunRecord:
        earlier = read_record(folder)
        # Another run may have taken the folder since the request was completed.
        require_same(earlier, folder, profile=request.profile, seed=request.seed, fold=request.fold)
        self._require_settings_of(earlier, settings, folder)
        lost_its_model = earlier.weights and not (folder / MODEL_FOLDER).exists()
        lost_its_seen = earlier.seen and not (folder / SEEN_FILE).exists()
        if earlier.status == "finished" and not (lost_its_model or lost_its_seen):
            if earlier.weights:
                require_whole_model(folder, earlier)
            return earlier
        environment = self._environment()
        environment["hosts"] = request.layout.nnodes
        earlier_environment = {name: getattr(earlier, name) for name in environment}
        record = replace(
            earlier,
            settings=settings_values(settings),
            resumed_from=[*earlier.resumed_from, earlier_environment],
            **environment,
        )
        record.asked = record.checksum_of_request()
        try:
            return self._start(request, folder, record)
        except InputError:
            # The next attempt must not inherit what was refused.
            write_record(folder, earlier)
            raise

    def _require_settings_of(self, record: RunRecord, settings: S, folder: Path) -> None:
        recorded = build_settings(self.settings_type, record.settings)
        if changed := changes_that_matter(settings, recorded):
            raise InputError(
                f"the run in {folder} has {changed[0]}={getattr(recorded, changed[0])}; "
                "only a new run can change that"
            )

    def _environment(self) -> dict[str, Any]:
        return describe_environment(self.manifest, self._package_folder)

    def model_source(self) -> str | None:
        file = self._package_folder / "model.py"
        return sha256_file(file) if file.is_file() else None

    def module(self, name: str) -> ModuleType:
        name = f"{self.package}.{name}"
        with nullcontext() if name in sys.modules else collector_paused():
            return importlib.import_module(name)

    @property
    def _launcher(self) -> Launcher:
        return importlib.import_module(f"pinbook_shared.launch.{self.manifest.launcher}").launcher

    @property
    def _package_folder(self) -> Path:
        return Path(importlib.import_module(self.package).__path__[0])


def _require_cards(manifest: Manifest, nproc: int) -> None:
    if 0 < (cards := card_count(manifest)) < nproc:
        raise InputError(
            f"--nproc {nproc} needs a card for each rank, and only {cards} can be used"
        )
