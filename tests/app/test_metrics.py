import json

import cv2
import numpy as np
import pytest
import tifffile
from hypothesis import given
from hypothesis import strategies as st

from icmos_app.errors import InputError
from icmos_app.lab.metrics import Metrics, Region, measure


def test_a_case_worked_by_hand():
    result = measure(np.array([[[10, 20], [40, 10]]], np.uint8))
    assert result.roughness == pytest.approx((10 + 30 + 30 + 10) / 80)
    assert result.rmsc == pytest.approx(150**0.5)


def test_black_has_no_roughness():
    assert measure(np.zeros((3, 4, 4), np.float32)) == Metrics(None, 0)


def test_linear_values_are_clipped_and_encoded_without_rounding():
    result = measure(np.array([[[-0.5, 0.5]], [[0, 0]], [[0, 7]]], np.float32))
    assert result.rmsc == pytest.approx(255 * (0.299 * 0.5 ** (1 / 2.2) + 0.114) / 2)


@given(
    st.text("0123456789,-. x", max_size=12)
    | st.tuples(*[st.integers(-2, 9)] * 4).map(lambda t: ",".join(map(str, t)))
)
def test_any_region_text_is_cut_exactly_or_refused(text):
    try:
        region = Region.parse(text)
        cut = region.cut(np.zeros((1, 8, 8)))
    except InputError:
        return
    assert cut.shape == (1, region.height, region.width)
    assert cut.size


@pytest.mark.parametrize("name", ["8.png", "16.png", "8.tif", "16.tif"])
def test_the_command_reads_each_depth_in_rgb_order(icmos, tmp_path, name):
    rgb = np.zeros((4, 6, 3), np.uint8)
    rgb[:, 1, 0] = 200
    if name.startswith("16"):
        rgb = (65535 * (rgb / 255) ** 2.2).round().astype(np.uint16)
    cv2.imwrite(str(tmp_path / name), rgb[..., ::-1])
    output = icmos("metrics", name, "--roi", "0,0,2,4", "--roi", "3,0,2,2", "--json").stdout
    striped, black = json.loads(output)
    assert striped == pytest.approx({"roughness": 1, "rmsc": 0.299 * 100}, rel=1e-4)
    assert black == {"roughness": None, "rmsc": 0}


def test_the_command_measures_the_page_asked_for(icmos, tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", np.uint8([[[0, 0]], [[0, 10]]]), photometric="minisblack")
    assert icmos("metrics", "a.tif", "--page", 2).stdout.split()[-3:] == [
        "0,0,2,1",
        "1.0000",
        "5.000",
    ]
    assert "no page 3" in icmos.refuses("metrics", "a.tif", "--page", 3)
    assert "not inside the 2x1" in icmos.refuses("metrics", "a.tif", "--roi", "1,0,2,1")


@pytest.mark.parametrize("suffix", [".png", ".jpg"])
def test_a_cut_picture_is_refused(icmos, tmp_path, suffix):
    content = cv2.imencode(
        suffix, np.random.default_rng(0).integers(255, size=(99, 99), dtype=np.uint8)
    )[1]
    (tmp_path / f"cut{suffix}").write_bytes(content[: len(content) // 2])
    assert "cut short" in icmos.refuses("metrics", f"cut{suffix}")
