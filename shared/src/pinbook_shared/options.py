"""The command line that `pinbook` and an image's entry point have in common."""

import csv
import math
import signal
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import click

from .errors import InputError, RunFailed, is_full_disk, printable

Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]

# Exit statuses, as a shell reports SIGINT and SIGPIPE.
INTERRUPTED = 130
PIPE_CLOSED = 141

STANDARD_INPUT = Path("-")
EXISTING_PATH = click.Path(exists=True, path_type=Path)
RUN_FOLDER = click.Path(exists=True, file_okay=False, path_type=Path)


class BadInput(click.ClickException):
    exit_code = 2


def _interrupt_once_a_second() -> None:
    """One Ctrl-C may arrive twice, direct and through a parent. That must not stop the clean-up."""
    last = -math.inf

    def interrupt(*_: object) -> None:
        nonlocal last
        if time.monotonic() - last > 1:
            last = time.monotonic()
            raise KeyboardInterrupt

    for number in (getattr(signal, name, None) for name in ("SIGINT", "SIGTERM", "SIGHUP")):
        if number and signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, interrupt)


class Commands(click.Group):
    """Turns bad input into a message and status 2, and a signal to stop into status 130."""

    def invoke(self, ctx: click.Context) -> Any:
        _interrupt_once_a_second()
        try:
            return super().invoke(ctx)
        except InputError as error:
            raise BadInput(printable(str(error))) from error
        except RunFailed as error:
            raise click.ClickException(str(error)) from error
        except OSError as error:
            if not is_full_disk(error):
                raise
            resumable = ctx.invoked_subcommand in ("run", "replay")
            advice = ". Make room, then --resume it" if resumable else ""
            raise click.ClickException(f"the disk is full: {error}{advice}") from error
        except KeyboardInterrupt:
            with suppress(OSError):  # The terminal has been closed.
                click.echo("Interrupted.", err=True)
            ctx.exit(INTERRUPTED)


def stack(*decorators: Decorator) -> Decorator:
    def decorate(command: Callable[..., Any]) -> Callable[..., Any]:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return decorate


def _parse_overrides(_: click.Context, __: click.Parameter, pairs: list[str]) -> dict[str, str]:
    for pair in pairs:
        if "=" not in pair:
            raise click.BadParameter(f"{pair!r} is not of the form KEY=VALUE")
    return dict(pair.split("=", 1) for pair in pairs)


def _parse_tries(
    ctx: click.Context, option: click.Parameter, pairs: list[str]
) -> dict[str, list[str]]:
    tries: dict[str, list[str]] = {}
    for pair in pairs:
        [(name, text)] = _parse_overrides(ctx, option, [pair]).items()
        values = next(csv.reader([text.replace("\n", " ")], skipinitialspace=True))
        if not values or text.endswith(","):
            raise click.BadParameter(f"{pair!r} is not of the form KEY=A,B,C")
        tries.setdefault(name, []).extend(values)
    return tries


def _parse_fold(_: click.Context, __: click.Parameter, text: str | None) -> tuple[int, int] | None:
    number, _slash, count = (text or "").partition("/")
    if text is not None and not (number.isdecimal() and count.isdecimal()):
        raise click.BadParameter(f"{text!r} is not of the form 3/10")
    return (int(number), int(count)) if text else None


set_option = click.option(
    "--set",
    "overrides",
    multiple=True,
    metavar="KEY=VALUE",
    callback=_parse_overrides,
    help="Change a setting. May be repeated.",
)

out_option = click.option(
    "--out",
    type=click.Path(file_okay=False, path_type=Path),
    help="The new folder. A sweep needs one.  [default for a run: runs/RECIPE/TIMESTAMP]",
)
resume_option = click.option(
    "--resume", is_flag=True, help="Continue the run in --out from its checkpoint."
)

run_options = stack(
    click.option("--profile", help="One of the recipe's profiles; see `pinbook list`."),
    click.option("--data", type=EXISTING_PATH, help="Your own data, a file or a folder."),
    out_option,
    click.option("--seed", type=int, help="Seeds every random choice.  [default: 0]"),
    click.option("--fold", metavar="I/K", callback=_parse_fold, help="Hold out fold I of K."),
    set_option,
    resume_option,
    click.option("--nproc", type=int, help="Ranks on this host, one for each card.  [default: 1]"),
    click.option("--nnodes", type=int, default=1, help="Hosts that train together.  [default: 1]"),
    click.option("--node-rank", type=int, help="This host's number. Host 0 writes the run."),
    click.option("--master-addr", metavar="HOST:PORT", help="Where the hosts meet, on host 0."),
)

sweep_options = stack(
    click.option(
        "--try",
        "tries",
        multiple=True,
        metavar="KEY=A,B",
        callback=_parse_tries,
        help="Values to try for a setting. May be repeated.",
    ),
    click.option("--seeds", type=click.IntRange(1), default=1, help="How many, from --seed up."),
    click.option("--folds", type=click.IntRange(2), help="Hold out each of this many in turn."),
    click.option("--jobs", type=click.IntRange(1), help="Runs at once.  [default: what fits]"),
    run_options,
)

report_options = stack(
    click.argument("run_dir", type=RUN_FOLDER),
    click.option(
        "--output",
        type=click.Path(dir_okay=False, path_type=Path),
        help="The file to write.  [default: the run's name with .html]",
    ),
    click.option("--data", type=EXISTING_PATH, help="The run's own data, if it has moved."),
    click.option("--examples/--no-examples", default=True, help="Show the mistakes' content."),
)

replay_options = stack(
    click.argument("run_dir", type=RUN_FOLDER),
    click.option("--data", type=EXISTING_PATH, help="The run's own data, if it has moved."),
    out_option,
    set_option,
    resume_option,
)

predict_options = stack(
    click.argument("run_dir", type=RUN_FOLDER),
    click.argument(
        "source", metavar="INPUT", type=click.Path(exists=True, allow_dash=True, path_type=Path)
    ),
    click.option(
        "--output",
        type=click.Path(path_type=Path),
        help="Write a new .csv or .xlsx file: the input's columns, and the predictions.",
    ),
    set_option,
)

evaluate_options = stack(
    click.argument("run_dir", type=RUN_FOLDER),
    click.argument("source", metavar="DATA", type=EXISTING_PATH),
    set_option,
)
