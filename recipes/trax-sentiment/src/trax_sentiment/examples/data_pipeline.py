"""Section 4: reviews from TensorFlow Datasets, through Trax's pipeline, into batches.

Usage: [ARCHIVE [VOCABULARY]], such as aclImdb_v1.tar.gz and en_8k.subword. Without them the
reviews are generated and the vocabulary is learned.
"""

import sys
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from trax_sentiment.compat import imdb_download_replaced_by, trax
from trax_sentiment.sample import generate_reviews, write_archive
from trax_sentiment.subwords import Subwords


def prepare(folder: Path, archive: str | None = None, vocabulary: str | None = None) -> None:
    """Put into `folder` what the tutorial downloads: the data set and a vocabulary."""
    import tensorflow_datasets as tfds

    source = Path(archive) if archive else write_archive(folder / "imdb.tgz", generate_reviews())
    tfds.disable_progress_bar()
    with imdb_download_replaced_by(source):
        tfds.builder("imdb_reviews", data_dir=folder).download_and_prepare()
    if vocabulary:
        Subwords(Path(vocabulary)).save(folder)
    else:
        texts = [text.decode() for text, _ in islice(reviews(folder, train=True), 1000)]
        Subwords.learn(texts).save(folder)


def reviews(folder: Path, *, train: bool) -> Iterator[tuple[bytes, int]]:
    """Texts and labels, over and over."""
    return trax.data.TFDS("imdb_reviews", str(folder), keys=("text", "label"), train=train)()


def pipeline(folder: Path) -> Any:
    """A function from a stream of reviews to a stream of batches: ids, labels, loss weights."""
    return trax.data.Serial(
        trax.data.Tokenize(vocab_dir=str(folder), vocab_file=Subwords.FILE, keys=[0]),
        trax.data.Shuffle(),
        trax.data.FilterByLength(max_length=2048, length_keys=[0]),
        # Texts of like length share a batch, and the longer they are, the fewer.
        trax.data.BucketByLength([32, 128, 512, 2048], [256, 64, 16, 4, 1], length_keys=[0]),
        trax.data.AddLossWeights(),
    )


def main(*paths: str) -> None:
    with TemporaryDirectory() as name:
        folder = Path(name)
        prepare(folder, *paths)
        print(next(reviews(folder, train=True)))
        batch = next(pipeline(folder)(reviews(folder, train=True)))
        print(f"shapes = {[array.shape for array in batch]}")


if __name__ == "__main__":
    main(*sys.argv[1:])
