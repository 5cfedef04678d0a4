"""One image's way from decoded pixels to its rows of the batch."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from ..images.decode import Picture
from ..kernels import Floats, Pixels
from ..kernels.floats import normalise
from .crops import Size
from .draws import Draws
from .erasing import Erasing
from .policies import Augmentation


@dataclass(frozen=True)
class Pipeline:
    size: Size
    crop: Callable[[Picture, Draws], Pixels]
    gain: Floats
    offset: Floats
    augmentations: Sequence[Augmentation] = ()
    erasing: Erasing | None = None
    splits: int = 1
    """Views of each crop. With several, the first is left without `augmentations`."""

    def views(self, image: Picture, draws: Draws) -> list[Pixels]:
        crop = self.crop(image, draws)
        views = [crop] if self.splits > 1 else []
        while len(views) < self.splits:
            view = crop
            for augment in self.augmentations:
                view = augment(view, draws)
            views.append(view)
        return views

    def finish(self, view: Pixels, out: Floats, draws: Draws, erase: bool = True) -> None:
        normalise(view, self.gain, self.offset, out)
        if self.erasing and erase:
            self.erasing(out, draws)
