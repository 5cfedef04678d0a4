"""Generated film reviews for the quick profile. No person wrote them, and no film is meant."""

import csv
import io
import random
import tarfile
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


def generate_reviews(count: int = 2000) -> list[tuple[str, str]]:
    """Texts and labels, the same every time."""
    # Python keeps only random() itself the same across releases.
    draw = random.Random(0).random

    def pick(choices: list[str]) -> str:
        return choices[int(draw() * len(choices))]

    def sentence(label: str, forms: list[str]) -> str:
        mood = pick([name for name in OPINIONS if name != label]) if draw() < DISSENT else label
        subject, other = pick(SUBJECTS.split()), pick(SUBJECTS.split())
        opinion = pick(OPINIONS[mood].split())
        return pick(forms).format(subject=subject, other=other, opinion=opinion)

    def review(label: str) -> tuple[str, str]:
        kinds = [REMARKS] * 3 + [ASIDES, REMARKS] * int(draw() * 4)
        return " ".join(sentence(label, forms) for forms in kinds), label

    return [review(pick(list(OPINIONS))) for _ in range(count)]


def write_table(path: Path, reviews: list[tuple[str, str]]) -> Path:
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([("text", "label"), *reviews])
    return path


def write_archive(path: Path, reviews: list[tuple[str, str]]) -> Path:
    """An archive laid out as IMDB's is: a quarter for testing, and one review with no label."""
    with tarfile.open(path, "w:gz") as archive:
        for number, (text, label) in enumerate(reviews):
            folder = f"{'train' if number % 4 else 'test'}/{label[:3]}" if number else "train/unsup"
            member = tarfile.TarInfo(f"aclImdb/{folder}/{number}.txt")
            member.size = len(text.encode())
            archive.addfile(member, io.BytesIO(text.encode()))
    return path
