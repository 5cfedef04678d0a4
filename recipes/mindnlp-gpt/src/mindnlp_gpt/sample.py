"""Generated reviews for the quick profile. They are not real, and no model of English."""

import random
from collections.abc import Iterator

PARTS = ["acting", "plot", "music", "ending", "script", "camera work", "cast", "dialogue"]
ADJECTIVES = (
    ["dull", "clumsy", "awful", "tedious", "weak", "lifeless", "silly", "painful"],
    ["gripping", "graceful", "superb", "moving", "strong", "lively", "clever", "charming"],
)
OPINIONS = ["The {} was {}.", "I found the {} {}.", "Its {} is really {}.", "The {} felt {}!"]
ASIDES = [
    "We saw it on a Sunday.",
    "It runs for two hours.",
    "My sister had read the book.",
    "The story is set in a harbour town.",
    "There is talk of a sequel.",
    "<br /><br />",
]


def generated_reviews(count: int = 3000) -> Iterator[dict[str, str]]:
    """Each holds a few opinions, one of which may go against the rest. Sorted by label, as IMDB."""
    draw = random.Random(0)
    for number in range(count):
        liked = number >= count // 2
        sides = draw.choice([[liked], [liked] * 2, [liked, liked, not liked]])
        sentences = [
            draw.choice(OPINIONS).format(draw.choice(PARTS), draw.choice(ADJECTIVES[side]))
            for side in sides
        ]
        sentences += draw.sample(ASIDES, draw.randint(1, 4))
        draw.shuffle(sentences)
        yield {"text": " ".join(sentences), "label": "positive" if liked else "negative"}
