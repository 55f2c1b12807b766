"""harvesters#222, harvesters#169"""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from icmos_drivers.cameras.pixel_formats import FORMATS
from icmos_drivers.errors import RigError

BY_NAME = {form.name: form for form in FORMATS.values()}


@pytest.mark.parametrize(
    ("name", "data", "pixels"),
    [
        ("Mono8", "01 FF", [1, 255]),
        ("Mono10", "FF 03 01 02", [1023, 513]),
        ("Mono16", "34 12 FF FF", [0x1234, 65535]),
        ("Mono10p", "01 08 F0 3F 80", [1, 2, 1023, 512]),
        ("Mono10Packed", "FF 13 80", [1023, 513]),
        ("Mono12p", "BC 3A 12", [0xABC, 0x123]),
        ("Mono12Packed", "AB 3C 12", [0xABC, 0x123]),
    ],
)
def test_known_bytes(name, data, pixels):
    assert BY_NAME[name].unpack(bytes.fromhex(data), len(pixels), 1).tolist() == [pixels]


@pytest.mark.parametrize("name", ["Mono12p", "Mono12Packed", "Mono10p"])
def test_they_agree_with_harvesters_where_it_works(name):
    from harvesters.util.pfnc import Dictionary

    data = np.random.default_rng(0).bytes(60)
    theirs = Dictionary.get_proxy(symbolic=name).expand(np.frombuffer(data, np.uint8))
    np.testing.assert_array_equal(BY_NAME[name].unpack(data, len(theirs), 1)[0], theirs)


def pack(form, pixels):
    if form.name.endswith("Packed"):
        low = form.bits - 8
        pairs = zip(pixels[::2], [*pixels[1::2], 0], strict=False)
        data = b"".join(bytes([a >> low, a % 2**low | b % 2**low << 4, b >> low]) for a, b in pairs)
        return data[: -(-len(pixels) * 3 // 2)]
    stride = 8 * form.group_bytes // form.group_pixels
    number = sum(pixel << stride * index for index, pixel in enumerate(pixels))
    return number.to_bytes(-(-stride * len(pixels) // 8), "little")


@pytest.mark.parametrize("name", BY_NAME)
@given(width=st.integers(1, 9), height=st.integers(1, 4), padding=st.integers(0, 3))
def test_any_size_and_padding(name, width, height, padding):
    form = BY_NAME[name]
    image = np.random.default_rng(width).integers(2**form.bits, size=(height, width))
    lines = image if padding else [image.ravel()]
    data = b"".join(pack(form, line.tolist()) + b"\xff" * padding for line in lines)
    pixels = form.unpack(data, width, height, padding)
    assert pixels.dtype == np.uint16
    np.testing.assert_array_equal(pixels, image)
    with pytest.raises(RigError, match="pixel_format"):
        form.unpack(data[: -padding - 1], width, height, padding)
