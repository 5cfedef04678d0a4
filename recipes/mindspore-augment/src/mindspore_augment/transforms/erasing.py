"""Random erasing (Zhong et al., 2020), on the normalised image."""

from dataclasses import dataclass

from ..kernels import Floats
from .crops import ATTEMPTS, draw_sides
from .draws import Draws

AREA = (0.02, 1 / 3)
ASPECTS = (0.3, 1 / 0.3)


@dataclass(frozen=True)
class Erasing:
    probability: float
    mode: str
    """const: the mean colour. rand: one random colour. pixel: noise."""
    most_boxes: int

    def __call__(self, image: Floats, draws: Draws) -> None:
        if not draws.chance(self.probability):
            return
        boxes = draws.integer(1, self.most_boxes) if self.most_boxes > 1 else 1
        for _ in range(boxes):
            self._erase_box(image, boxes, draws)

    def _erase_box(self, image: Floats, boxes: int, draws: Draws) -> None:
        _, rows, columns = image.shape
        for _ in range(ATTEMPTS):
            area = draws.uniform(*AREA) * (rows * columns) / boxes
            height, width = draw_sides(area, ASPECTS, draws)
            if height < rows and width < columns:
                top, left = draws.integer(0, rows - height), draws.integer(0, columns - width)
                box = image[:, top : top + height, left : left + width]
                if self.mode == "const":
                    box[:] = 0
                else:
                    box[:] = draws.noise(box.shape if self.mode == "pixel" else (3, 1, 1))
                return
