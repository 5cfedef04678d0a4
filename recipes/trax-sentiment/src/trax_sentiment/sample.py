"""Generated film reviews for the quick profile. No person wrote them, and no film is meant."""

import csv
import random
from pathlib import Path

OPINIONS = {
    "negative": "awful bad bland boring clumsy dreadful dull flat forgettable lifeless messy "
    "poor silly terrible tiresome weak",
    "positive": "beautiful brilliant charming clever excellent fresh funny good great gripping "
    "lovely moving superb warm witty wonderful",
}
SUBJECTS = "acting cast dialogue direction ending film movie music opening pace plot script story"
REMARKS = [
    "The {subject} is {opinion}.",
    "I found the {subject} rather {opinion}.",
    "This {subject} was {opinion}, and so was the {other}.",
    "Such {opinion} {subject}!",
]
ASIDES = [
    "We saw it on a rainy Sunday.",
    "It runs for about two hours.",
    "Much has been written about the {other}.",
    "My sister chose it for the {subject}.",
]
# Reviewers have mixed feelings, so no single word settles the label.
DISSENT = 0.15


def write_sample(path: Path, count: int = 2000) -> Path:
    """Write the same table of reviews every time."""
    # Python keeps only random() itself the same across releases.
    draw = random.Random(0).random

    def pick(choices: list[str]) -> str:
        return choices[int(draw() * len(choices))]

    def sentence(label: str, forms: list[str]) -> str:
        mood = pick([name for name in OPINIONS if name != label]) if draw() < DISSENT else label
        subject, other = pick(SUBJECTS.split()), pick(SUBJECTS.split())
        return pick(forms).format(
            subject=subject, other=other, opinion=pick(OPINIONS[mood].split())
        )

    with path.open("w", encoding="utf-8", newline="") as file:
        table = csv.writer(file)
        table.writerow(["text", "label"])
        for _ in range(count):
            label = pick(list(OPINIONS))
            kinds = [REMARKS] * 3 + [ASIDES, REMARKS] * int(draw() * 4)
            table.writerow([" ".join(sentence(label, forms) for forms in kinds), label])
    return path
