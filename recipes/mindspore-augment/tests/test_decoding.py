import os
import random
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pictures import LOOKS, by_pillow, encoded, epoch, picture, write_real_world_folder

from mindspore_augment.fast.jpeg.window import decode_window
from mindspore_augment.images import collection
from mindspore_augment.images.decode import decode, open_picture
from pinbook_shared.errors import InputError

JPEG = encoded(picture(200, 150), quality=90)
PNG = encoded(picture(60, 50), "PNG")


def window_of(data, height, width, window):
    return decode_window(np.frombuffer(data, np.uint8), height, width, window)


def span(data, length):
    start = data.draw(st.integers(0, length - 1))
    return start, data.draw(st.integers(start + 1, length))


@settings(max_examples=300, deadline=None, derandomize=True, database=None)
@given(
    st.data(),
    st.tuples(st.integers(1, 90), st.integers(5, 90), st.integers(0, 9), st.sampled_from(LOOKS)),
    st.fixed_dictionaries(
        {
            "quality": st.integers(1, 100),
            "subsampling": st.integers(0, 2),
            "optimize": st.booleans(),
            "restart_marker_blocks": st.sampled_from([0, 0, 1, 5]),
        }
    ),
)
def test_any_window_of_an_ordinary_jpeg_has_pillows_pixels(data, shape, how):
    file = encoded(picture(*shape), **how)
    (top, bottom), (left, right) = span(data, shape[0]), span(data, shape[1])
    pixels = window_of(file, *shape[:2], (top, bottom, left, right))
    np.testing.assert_array_equal(pixels, by_pillow(file)[top:bottom, left:right])


def test_damaged_files_and_random_windows_with_every_access_checked():
    tests = Path(__file__).with_name("checked_kernels.py")
    command = [sys.executable, "-m", "pytest", "--noconftest", "-p", "no:cacheprovider", tests]
    # glibc then fills new memory with zeros, which are valid codes: a decoder that has lost the
    # end of its data runs on to the array's, and is not stopped by luck.
    variables = {**os.environ, "NUMBA_BOUNDSCHECK": "1", "MALLOC_PERTURB_": "255"}
    subprocess.run(command, env=variables, check=True)


def test_real_world_files_decode_as_in_pillow(tmp_path):
    for name in write_real_world_folder(tmp_path):
        data = (tmp_path / name).read_bytes()
        opened = open_picture(data, name)
        pixels = opened if isinstance(opened, np.ndarray) else opened.window((0, 70, 0, 93))
        np.testing.assert_array_equal(pixels, by_pillow(data), name)
        np.testing.assert_array_equal(decode(data, name), by_pillow(data), name)


def test_a_palette_with_transparency_keeps_its_colours_quietly(recwarn):
    data = encoded(picture(30, 30), "PNG", "P", transparency=bytes(range(200)))
    pixels = decode(data, "logo.png")
    assert not recwarn.list
    np.testing.assert_array_equal(pixels, by_pillow(data))


@pytest.mark.parametrize(("ink", "paper"), [(0, 255), (255, 0)])
def test_a_drawing_on_a_transparent_canvas_is_not_blank(ink, paper):
    drawing = np.full((9, 9, 4), (ink, ink, ink, 0), np.uint8)
    drawing[4, :, 3] = 255
    pixels = decode(encoded(drawing, "PNG", "RGBA"), "signature.png")
    np.testing.assert_array_equal(pixels[..., 0], np.where(drawing[..., 3], ink, paper))


def with_blank_scan_fields(data):
    at = data.index(b"\xff\xda") + 12
    return data[:at] + b"\0" + data[at + 1 :]


UNTIDY = {
    "padding after the picture": lambda x: x[:-2] + bytes(40) + x[-2:],
    "padding, then a preview": lambda x: x[:-2] + bytes(40) + x[-2:] + JPEG,
    "padding between segments": lambda x: x.replace(b"\xff\xdb", b"\0\0\xff\xdb", 1),
    "an unknown JFIF version": lambda x: x.replace(b"JFIF\0\1", b"JFIF\0\2"),
    "part of a colour profile": lambda x: x[:20] + b"\xff\xe2\0\x14ICC_PROFILE\0\2\1abcd" + x[20:],
    "blank scan fields": with_blank_scan_fields,
    "three stray bytes after the picture": lambda x: x[:-2] + b"abc" + x[-2:],
    "no end marker": lambda x: x[:-2],
}


@pytest.mark.parametrize("untidy", UNTIDY.values(), ids=UNTIDY)
def test_an_untidy_file_is_read_but_hides_no_damage(untidy):
    np.testing.assert_array_equal(decode(untidy(JPEG), "sound.jpg"), by_pillow(JPEG))
    with pytest.raises(InputError, match=r"damaged\.jpg"):
        decode(untidy(JPEG[:-2000] + JPEG[-2:]), "damaged.jpg")


@pytest.mark.parametrize("how", [{"progressive": True}, {"restart_marker_blocks": 3}])
def test_an_untidy_file_in_several_pieces_is_read(how):
    data = encoded(picture(200, 150), **how)
    untidy = UNTIDY["padding between segments"](data)
    np.testing.assert_array_equal(decode(untidy, "sound.jpg"), by_pillow(data))


def without_tables(data):
    """Motion JPEG leaves out the standard Huffman tables."""
    return data[: data.index(b"\xff\xc4")] + data[data.index(b"\xff\xdd") :]


WEBCAMS = {
    "4:2:2": encoded(picture(90, 150), subsampling=1, restart_marker_rows=1),
    "4:2:0, with a short last interval": encoded(picture(90, 150), restart_marker_blocks=7),
    "grey": encoded(picture(90, 150), mode="L", restart_marker_rows=2),
    "no tables": without_tables(encoded(picture(90, 150), restart_marker_rows=1)),
}


@pytest.mark.parametrize("tidy", WEBCAMS.values(), ids=WEBCAMS)
@pytest.mark.parametrize("padding", [bytes(1), bytes(4), bytes(60), b"\xff" * 3, b"abcde"])
def test_a_webcams_padding_is_read_but_hides_no_damage(tidy, padding):
    header, marker, coded = tidy.partition(b"\xff\xda")
    padded = header + marker + re.sub(rb"(?=\xff[\xd0-\xd9])", padding, coded)
    np.testing.assert_array_equal(decode(padded, "frame.jpg"), by_pillow(tidy))
    second, third = padded.rindex(b"\xff\xd1"), padded.rindex(b"\xff\xd2")
    junk = random.Random(0).randbytes(300).replace(b"\xff", b"")
    for start, end, new in [(third - 250, third, b""), (second, third, b""), (third, third, junk)]:
        with pytest.raises(InputError, match=r"frame\.jpg: Corrupt"):
            decode(padded[:start] + new + padded[end:], "frame.jpg")


def test_padding_between_progressive_scans_is_read_but_hides_no_damage():
    tidy = encoded(picture(200, 150), progressive=True)
    padded = tidy.replace(b"\xff\xc4", bytes(30) + b"\xff\xc4")
    np.testing.assert_array_equal(decode(padded, "sound.jpg"), by_pillow(tidy))
    with pytest.raises(InputError, match=r"damaged\.jpg"):
        decode(padded[:-300] + padded[-2:], "damaged.jpg")


def with_bytes_left_in_a_scan():
    data = encoded(picture(200, 150), progressive=True)
    at = data.rindex(b"\xff\xc4")
    return data[:at] + bytes(range(99)) + data[at:]


def cut_short(**how):
    return encoded(picture(200, 150), **how)[:-300]


DAMAGED = {
    "truncated": JPEG[:-200],
    "truncated, with its end marker put back": JPEG[:-200] + JPEG[-2:],
    "zeros in the last rows": JPEG[:-400] + bytes(200) + JPEG[-200:],
    "a download whose end is still zeros": JPEG[:-5000] + bytes(9000),
    "the same, with its end marker": JPEG[:-5000] + bytes(9000) + JPEG[-2:],
    "a piece missing": JPEG[:-500] + JPEG[-300:],
    "only a header": JPEG[:100],
    "progressive": cut_short(progressive=True),
    "progressive, with bytes left over": with_bytes_left_in_a_scan(),
    "progressive, less a scan": encoded(picture(40, 50), progressive=True).rpartition(b"\xff\xc4")[
        0
    ],
    "greyscale": cut_short(mode="L"),
    "CMYK": cut_short(mode="CMYK") + JPEG[-2:],
    "truncated PNG": PNG[:-20],
    "PNG with a changed byte": PNG[:-30] + bytes([PNG[-30] ^ 1]) + PNG[-29:],
    "empty": b"",
    "a web page": b"<html>404</html>",
}


@pytest.mark.parametrize("data", DAMAGED.values(), ids=DAMAGED)
@pytest.mark.parametrize(
    "changes", [{"crop_pct": 0.2}, {"is_training": True, "scale": (0.01, 0.01)}]
)
def test_damage_outside_the_crop_is_an_error_that_names_the_file(tmp_path, data, changes):
    (tmp_path / "cats").mkdir()
    (tmp_path / "cats" / "坏 one.jpg").write_bytes(data)
    with pytest.raises(InputError, match=re.escape(str(tmp_path / "cats" / "坏 one.jpg"))):
        epoch(tmp_path, batch_size=1, input_size=96, **changes)


def test_too_many_pixels_are_refused_from_the_header():
    size = JPEG.index(b"\xff\xc0") + 5
    huge = JPEG[:size] + (60000).to_bytes(2, "big") * 2 + JPEG[size + 4 :]
    with pytest.raises(InputError, match=r"huge\.jpg: 60000 x 60000 is over the limit"):
        open_picture(huge, "huge.jpg")


def test_too_large_a_file_is_refused_unread(tmp_path):
    with (tmp_path / "film.jpg").open("wb") as file:
        file.truncate(collection.MAX_FILE_BYTES + 1)
    with pytest.raises(InputError, match=r"film\.jpg is over the limit"):
        collection.read_bytes(str(tmp_path / "film.jpg"))
