import hashlib
import time
from statistics import fmean

from pinbook_shared.run import Run

from .numbers import read_numbers
from .settings import Settings


def train(settings: Settings, run: Run) -> dict[str, float]:
    path = run.data()
    numbers = read_numbers(path) if path else [float(number) for number in range(1, 10)]
    run.identify_data(hashlib.sha256(repr(sorted(numbers)).encode()).hexdigest())
    run.identify_device("cpu")
    print("Frameworks chatter on stdout.")

    done, mean = 0, 0.0
    if checkpoint := run.checkpoints.latest():
        done, mean = checkpoint.step, float((checkpoint.folder / "mean").read_text())
    with run.progress(settings.steps, done) as advance:
        for step in range(done + 1, settings.steps + 1):
            if step == settings.crash_at:
                raise RuntimeError("told to crash")
            mean += settings.rate * (fmean(numbers) - mean)
            run.log(step, mean=mean)
            if step % 10 == 0:
                with run.checkpoints.write(step) as folder:
                    (folder / "mean").write_text(repr(mean))
            advance(1)
            time.sleep(settings.pause)

    with run.write_model() as folder:
        (folder / "mean").write_text(repr(mean))
    return {"mean": mean, "error": abs(fmean(numbers) - mean)}
