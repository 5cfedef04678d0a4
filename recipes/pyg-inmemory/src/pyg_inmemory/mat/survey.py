"""Settle, once for the whole data set, what single files leave open."""

from dataclasses import dataclass

import numpy as np

from pinbook_shared.errors import InputError
from pinbook_shared.files import naturally_sorted

from .chunk import Chunk, mixed_labels, require_same_width
from .edges import EdgeEvidence
from .options import Layout, MatOptions

MAX_NODE_CATEGORIES = 10_000

_LAYOUT_ADVICE = (
    "Set edge_layout to '2xE' (sources in the first row), 'Ex2' (in the first column) or "
    "'adjacency', and index_base to 0 or 1."
)


@dataclass(frozen=True)
class Conventions:
    """All that turning a chunk into tensors depends on, besides the chunk."""

    index_base: int | None
    node_categories: tuple[tuple[int, ...], ...]
    label_names: tuple[str, ...]
    widths: dict[str, int]
    whole_labels: bool
    weighted: bool


class Survey:
    """Collects the evidence of chunk after chunk, and raises at the first contradiction."""

    def __init__(self, options: MatOptions) -> None:
        self.options = options
        self.layout: Layout | None = options.edge_layout
        self._base = options.index_base
        self._seen = EdgeEvidence()
        self._widths: dict[str, tuple[int | None, str]] = {}
        self._categories = [set(column) for column in options.node_categories or ()]
        self._label_names = set(options.label_names or ())
        self._first_label: dict[bool, str] = {}
        """A graph whose label is text, under True, and one whose label is not."""
        self._whole_labels = True
        self._weighted = False

    def add(self, chunk: Chunk) -> None:
        for option, shown in chunk.widths.items():
            name = getattr(self.options, option)
            require_same_width(name, self._widths.setdefault(option, shown), shown)
        self._check_widths()
        self._add_edges(chunk.evidence)
        self._weighted |= chunk.edges.weights is not None
        if len(chunk.nodes):
            self._add_labels(chunk)
        if "node_label" in chunk.arrays:
            self._add_categories(chunk)

    def conventions(self) -> Conventions | None:
        """What the chunks so far show, or None if some of their edges cannot be read yet."""
        if self._seen.undecided or (self._base is None and self._seen.some_list):
            return None
        widths = {option: width for option, (width, _) in self._widths.items() if width}
        categories = tuple(tuple(sorted(column)) for column in self._categories if column)
        names = self.options.label_names or tuple(naturally_sorted(self._label_names))
        return Conventions(
            self._base, categories, names, widths, self._whole_labels, self._weighted
        )

    def shown_layout(self) -> Layout | None:
        """The layout that was given, or that all graphs agree on. Never a default."""
        layouts = list(self._seen.layouts)
        return self.options.edge_layout or (layouts[0] if len(layouts) == 1 else None)

    def conclude(self) -> None:
        """After the last chunk: decide what is still open, or say that it cannot be decided."""
        seen = self._seen
        if seen.undecided:
            self.layout = self.shown_layout() or self.options.usual_edge_layout
            if self.layout is None and seen.some_square:
                raise InputError(
                    f"{seen.some_square} has 2×2 edges, and no other graph shows which way round "
                    f"they are. {_LAYOUT_ADVICE}"
                )
            self.layout = self.layout or "2xE"
            seen.undecided = False
        elif self._base is None and seen.some_list:
            self._base = self.options.usual_index_base
            if self._base is None:
                raise InputError(
                    f"cannot tell whether the edges in {seen.some_list} count nodes from 0 or "
                    "from 1: no graph uses index 0, or an index as high as its number of nodes. "
                    "Set index_base to 0 or 1 (MATLAB counts from 1)."
                )

    def _check_widths(self) -> None:
        width, where = self._widths.get("pseudo", (None, ""))
        if width not in (None, 2, 3) and not self.options.full_pseudo:
            raise InputError(
                f"{where}: {self.options.pseudo!r} has {width} columns, not 2 or 3. "
                "The option full_pseudo keeps any number."
            )

    def _add_edges(self, found: EdgeEvidence) -> None:
        seen = self._seen
        seen.layouts, seen.bases = found.layouts | seen.layouts, found.bases | seen.bases
        seen.some_list = seen.some_list or found.some_list
        seen.some_square = seen.some_square or found.some_square
        seen.two_node_square = seen.two_node_square or found.two_node_square
        seen.undecided |= found.undecided
        if len(seen.bases) == 2:
            if seen.bases[0] == seen.bases[1]:
                raise InputError(
                    f"{seen.bases[0]} has an index out of range under either index_base: "
                    "its edges hold both 0 and its number of nodes"
                )
            raise InputError(
                f"no index_base fits all graphs: the edges of {seen.bases[0]} hold index 0, and "
                f"those of {seen.bases[1]} an index that is out of range unless they count from 1"
            )
        if seen.bases:
            (self._base,) = seen.bases
        square = seen.some_square or ("adjacency" in seen.layouts and seen.two_node_square)
        if square and len(seen.layouts) > 1 and self.options.edge_layout is None:
            shown = " and ".join(f"{where} is {layout}" for layout, where in seen.layouts.items())
            raise InputError(
                f"{square} has 2×2 edges, and the other graphs disagree on which way round they "
                f"are: {shown}. {_LAYOUT_ADVICE}"
            )

    def _add_labels(self, chunk: Chunk) -> None:
        self._first_label.setdefault(bool(chunk.text_labels), chunk.where(0))
        if len(self._first_label) == 2:
            raise mixed_labels(self._first_label[False], self._first_label[True])
        if (labels := chunk.arrays.get("label")) is not None and labels.dtype.kind == "f":
            self._whole_labels &= bool(((labels % 1 == 0) & (np.abs(labels) < 2.0**63)).all())
        if (known := self.options.label_names) is None:
            self._label_names.update(chunk.text_labels)
        elif labels is not None:
            raise InputError(f"{chunk.where(0)} has a number as its label, not one of {known}")
        elif new := set(chunk.text_labels) - self._label_names:
            where = chunk.where(chunk.text_labels.index(min(new)))
            raise InputError(f"{where} has the label {min(new)!r}, not one of {known}")

    def _add_categories(self, chunk: Chunk) -> None:
        columns = chunk.arrays["node_label"].T
        self._categories = self._categories or [set() for _ in columns]
        if len(columns) != len(self._categories):
            raise InputError(
                f"{chunk.widths['node_label'][1]} has {len(columns)} columns of node labels, "
                f"but node_categories are known for {len(self._categories)}"
            )
        for labels, known in zip(columns, self._categories, strict=True):
            if not (new := set(np.unique(labels).astype(np.int64).tolist()) - known):
                continue
            where = chunk.where_row(int((labels == max(new)).argmax()), chunk.nodes)
            if self.options.node_categories is not None:
                raise InputError(
                    f"{where} has the node label {max(new)}, which is not among the known "
                    f"node_categories {sorted(known)}"
                )
            known |= new
            if sum(map(len, self._categories)) > MAX_NODE_CATEGORIES:
                raise InputError(
                    f"{where}: there are more than {MAX_NODE_CATEGORIES:,} different node labels, "
                    "too many for one-hot codes. Read them as the option feature instead."
                )
