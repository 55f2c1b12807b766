import pytest
from hypothesis import given
from hypothesis import strategies as st

from icmos_drivers.errors import RigError
from icmos_drivers.rig_file import read_rig_file
from icmos_resources import RIGS

# Format 1, which every later release must read.
CAMERA = """[camera]
kind = "genicam"
cti = "/opt/vendor/producer.cti"
serial = "SN_InterfaceA_0"
sync = "software"
width = 1280
height = 1024
"""
VARISPEC = f"""{CAMERA}
[filter]
kind = "varispec"
port = "/dev/ttyUSB0"
wavelengths_nm = [610, 540, 460]
settle_ms = 50
"""
MEADOWLARK = f"""{CAMERA}
[filter]
kind = "meadowlark"
port = "COM3"
model = "D3040"
channels = [1, 2]
volts = [[1, 2], [3, 4], [5, 6]]
settle_ms = 50
"""


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("rigs") / "rig.toml"

    def from_text(text, encoding="utf-8"):
        path.write_bytes(text.encode(encoding))
        return read_rig_file(path)

    return from_text


def test_format_1(read):
    rig = read(VARISPEC)
    assert (rig.camera.serial, rig.camera.width, rig.camera.shutter) == (
        "SN_InterfaceA_0",
        1280,
        "rolling",
    )
    assert (rig.filter.wavelengths_nm, rig.filter.baud, rig.filter.settle_ms) == (
        (610, 540, 460),
        9600,
        50,
    )
    assert read(MEADOWLARK).filter.volts == ((1, 2), (3, 4), (5, 6))


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("[camera]", "\ufeff[Camera]"),
        ("\n", "\r\n\r\n"),
        ('"varispec"', '"VariSpec "'),
        ('"genicam"', '"GenICam"'),
        ("settle_ms = 50", 'Settle-MS = "50"'),
        ("1280", "1280.0"),
    ],
)
def test_a_file_as_people_type_it(read, old, new):
    assert read(VARISPEC.replace(old, new)) == read(VARISPEC)


def test_features_keep_their_order_their_names_and_their_types(read):
    table = '[camera.Features]\nZ_Taps = "Two"\nUserSetLoad = true\nWidth = 1280\nGamma = 1.0\n'
    (features,) = read(VARISPEC + table).camera.features
    assert repr(features) == "{'Z_Taps': 'Two', 'UserSetLoad': True, 'Width': 1280, 'Gamma': 1.0}"
    repeated = "[[camera.features]]\nLine = 1\n[[camera.features]]\nLine = 2\n"
    assert read(VARISPEC + repeated).camera.features == ({"Line": 1}, {"Line": 2})


def test_a_producer_is_found_beside_the_rig_file(read, tmp_path_factory):
    cti = read(VARISPEC.replace("/opt/vendor/", "")).camera.cti
    assert cti.is_relative_to(tmp_path_factory.getbasetemp())


@pytest.mark.parametrize(
    ("text", "old", "new", "complaint"),
    [
        (
            VARISPEC,
            "settle_ms",
            "setle_ms",
            "filter.setle_ms is not a key (did you mean settle_ms?)",
        ),
        (VARISPEC, '"software"', '"soft"', "camera.sync should be 'software', 'free-running',"),
        (VARISPEC, '"varispec"', '"lctf"', "filter.kind must be one of varispec, kurios,"),
        (VARISPEC, 'kind = "varispec"', "", "filter.kind must be one of"),
        (VARISPEC, "610, 540, 460", "460, 540, 610", "the longest first"),
        (VARISPEC, "610, 540, 460", "610, 540", "filter.wavelengths_nm needs three values"),
        (VARISPEC, "= 50", "= 0.05", "filter.settle_ms should be greater than or equal to 1"),
        (VARISPEC, "= 50", "= nan", "filter.settle_ms should be a finite number"),
        (VARISPEC, "= 50", "= true", "settle_ms cannot be true"),
        (VARISPEC, "= 50", "= 5,5", "line 13"),
        (VARISPEC, "= 50", "= 50\nSettle_ms = 5", "settle_ms is given twice"),
        (VARISPEC, "/opt/vendor", "C:\\Program Files", "single quotes"),
        (VARISPEC, "width", "pixel_format = 'RGB8'\nwidth", "must be one of Mono12,"),
        (VARISPEC, '"software"', '"hardware"\nexposure_ms = [1, 1, 2]', "must be one number"),
        (VARISPEC, '"software"', '"Self Stepping"', "remove [filter]"),
        (VARISPEC, "[camera]", "version = 2\n[camera]", "version should be 1"),
        (VARISPEC, "[filter]", "[camera.features]\nTaps = [1]\n[filter]", "Taps must be a number"),
        (VARISPEC, "width", "features = 3\nwidth", "headed [camera.features]"),
        (CAMERA, "", "", "[filter] is missing"),
        (MEADOWLARK, 'model = "D3040"', "", "filter.model is missing"),
        (MEADOWLARK, "volts", "# volts", "filter.volts is missing"),
        (MEADOWLARK, "D3040", "d5020", "filter.baud is missing"),
        (MEADOWLARK, "6]]", "11]]", "from 0 to max_volts, which is 10"),
        (MEADOWLARK, ", 6]]", "]]", "one voltage for each of the channels"),
        (MEADOWLARK, '"software"', '"hardware"', "needs a varispec or kurios"),
    ],
    ids=lambda value: value[:24],
)
def test_a_mistake_is_named(read, text, old, new, complaint):
    with pytest.raises(RigError) as caught:
        read(text.replace(old, new))
    assert complaint in str(caught.value)


def test_another_encoding_is_named(read):
    with pytest.raises(RigError, match="save it as UTF-8"):
        read(VARISPEC, "utf-16")


VALUES = [
    "1",
    "-1",
    "1e99",
    '""',
    '"x"',
    '"~nobody/x"',
    "true",
    "[]",
    "[1]",
    "[[], [], []]",
    "{}",
    "{a = 1}",
    "2020-01-01",
]


@given(st.sampled_from([VARISPEC, MEADOWLARK]), st.integers(0, 14), st.sampled_from(VALUES))
def test_any_value_anywhere_is_read_or_refused(read, text, number, value):
    lines = text.splitlines()
    index = number % len(lines)
    lines[index] = f"{lines[index].split('=')[0].strip('[] ') or 'extra'} = {value}"
    try:
        assert read("\n".join(lines)).filter
    except RigError as error:
        assert "rig.toml" in str(error)  # noqa: PT017


@pytest.mark.parametrize(
    ("name", "missing"),
    [
        ("kurios", ["settle_ms"]),
        ("meadowlark", ["model", "volts"]),
        ("generic", ["commands", "baud"]),
    ],
)
def test_an_example_guesses_nothing(name, missing):
    with pytest.raises(RigError) as caught:
        read_rig_file(RIGS / f"{name}.toml")
    assert all(f"filter.{key} is missing" in str(caught.value) for key in missing)


def test_the_complete_examples_are_read():
    assert read_rig_file(RIGS / "varispec.toml").filter.kind == "varispec"
    assert read_rig_file(RIGS / "self-stepping.toml").filter is None
