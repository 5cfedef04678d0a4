"""The published policies: which operations each may use, and how often."""

Step = tuple[str, float, int]
"""Operation, probability, magnitude."""
Policy = tuple[tuple[Step, ...], ...]


def _policy(table: str, posterize: str = "Posterize") -> Policy:
    def steps(line: str) -> tuple[Step, ...]:
        words = line.replace("Posterize", posterize).split()
        triples = zip(words[::3], words[1::3], words[2::3], strict=True)
        return tuple((name, float(chance), int(level)) for name, chance, level in triples)

    return tuple(map(steps, table.strip().splitlines()))


# The ImageNet policy of AutoAugment (Cubuk et al., 2019).
_PAPER = """
    Posterize     0.4  8    Rotate        0.6  9
    Solarize      0.6  5    AutoContrast  0.6  5
    Equalize      0.8  8    Equalize      0.6  3
    Posterize     0.6  7    Posterize     0.6  6
    Equalize      0.4  7    Solarize      0.2  4
    Equalize      0.4  4    Rotate        0.8  8
    Solarize      0.6  3    Equalize      0.6  7
    Posterize     0.8  5    Equalize      1.0  2
    Rotate        0.2  3    Solarize      0.6  8
    Equalize      0.6  8    Posterize     0.4  6
    Rotate        0.8  8    Color         0.4  0
    Rotate        0.4  9    Equalize      0.6  2
    Equalize      0.0  7    Equalize      0.8  8
    Invert        0.6  4    Equalize      1.0  8
    Color         0.6  4    Contrast      1.0  8
    Rotate        0.8  8    Color         1.0  2
    Color         0.8  8    Solarize      0.8  7
    Sharpness     0.4  7    Invert        0.6  8
    ShearX        0.6  5    Equalize      1.0  9
    Color         0.4  0    Equalize      0.6  3
    Equalize      0.4  7    Solarize      0.2  4
    Solarize      0.6  5    AutoContrast  0.6  5
    Invert        0.6  4    Equalize      1.0  8
    Color         0.6  4    Contrast      1.0  8
    Equalize      0.8  8    Equalize      0.6  3
"""

# The policy that EfficientNet was trained with (Tan and Le, 2019).
_EFFICIENTNET = """
    Equalize      0.8  1    ShearY        0.8  4
    Color         0.4  9    Equalize      0.6  3
    Color         0.4  1    Rotate        0.6  8
    Solarize      0.8  3    Equalize      0.4  7
    Solarize      0.4  2    Solarize      0.6  2
    Color         0.2  0    Equalize      0.8  8
    Equalize      0.4  8    SolarizeAdd   0.8  3
    ShearX        0.2  9    Rotate        0.6  8
    Color         0.6  1    Equalize      1.0  2
    Invert        0.4  9    Rotate        0.6  0
    Equalize      1.0  9    ShearY        0.6  3
    Color         0.4  7    Equalize      0.6  0
    Posterize     0.4  6    AutoContrast  0.4  7
    Solarize      0.6  8    Color         0.6  9
    Solarize      0.2  4    Rotate        0.8  9
    Rotate        1.0  7    TranslateYRel 0.8  9
    ShearX        0.0  0    Solarize      0.8  4
    ShearY        0.8  0    Color         0.6  4
    Color         1.0  0    Rotate        0.6  2
    Equalize      0.8  4    Equalize      0.0  8
    Equalize      1.0  4    AutoContrast  0.6  2
    ShearY        0.4  7    SolarizeAdd   0.6  7
    Posterize     0.8  2    Solarize      0.6 10
    Solarize      0.6  8    Equalize      0.6  1
    Color         0.8  6    Rotate        0.4  5
"""

# 3-Augment, of DeiT III (Touvron et al., 2022).
_THREE_AUGMENT = """
    Solarize          1.0  5
    Desaturate        1.0 10
    GaussianBlurRand  1.0 10
"""

AUTO_AUGMENT = {
    "original": _policy(_PAPER, "PosterizeOriginal"),
    "originalr": _policy(_PAPER, "PosterizeIncreasing"),
    "v0": _policy(_EFFICIENTNET),
    "v0r": _policy(_EFFICIENTNET, "PosterizeIncreasing"),
    "3a": _policy(_THREE_AUGMENT),
}

_MOVES = ("Rotate", "ShearX", "ShearY", "TranslateXRel", "TranslateYRel")
_HISTOGRAM = ("AutoContrast", "Equalize")
_GRADED = ("Brightness", "Color", "Contrast", "Posterize", "Sharpness", "Solarize")
_INCREASING = tuple(f"{name}Increasing" for name in _GRADED)

AUGMIX = (*_MOVES, *_HISTOGRAM, *_INCREASING)
RAND_PLAIN = (*_MOVES, *_HISTOGRAM, *_GRADED, "Invert", "SolarizeAdd")
RAND_INCREASING = (*AUGMIX, "Invert", "SolarizeAdd")
RAND_3A = ("Desaturate", "GaussianBlur", "SolarizeIncreasing")

_TURNS = {"Rotate": 3.0, "ShearX": 2.0, "ShearY": 2.0}
RAND_WEIGHTED = {
    "weights": {
        **dict.fromkeys(RAND_INCREASING, 0.05),
        **dict.fromkeys(("AutoContrast", "ColorIncreasing", "SharpnessIncreasing"), 0.25),
        **dict.fromkeys(_MOVES, 1.0),
        **_TURNS,
    },
    "3aw": {
        **dict.fromkeys((*_HISTOGRAM, *_INCREASING, "Invert"), 1.0),
        **dict.fromkeys(RAND_3A, 6.0),
        **_TURNS,
    },
}
