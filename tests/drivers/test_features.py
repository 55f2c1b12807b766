"""Nodes that neither test producer has, on real GenApi node maps built from XML."""

import pytest
from genicam import genapi

from icmos_drivers.cameras.feature_table import NamedFeatures
from icmos_drivers.cameras.features import EXPOSURE_US, GAIN, Features
from icmos_drivers.config import GenicamConfig
from icmos_drivers.devices import Control
from icmos_drivers.errors import RigError

HEADER = """<RegisterDescription ModelName="m" VendorName="v" StandardNameSpace="None"
 SchemaMajorVersion="1" SchemaMinorVersion="1" SchemaSubMinorVersion="0" MajorVersion="1"
 MinorVersion="0" SubMinorVersion="0" ProductGuid="00000000-0000-0000-0000-000000000001"
 VersionGuid="00000000-0000-0000-0000-000000000002"
 xmlns="http://www.genicam.org/GenApi/Version_1_1">"""
READ_ONLY = "<ImposedAccessMode>RO</ImposedAccessMode>"


def number(kind, name, value, low, high, access=""):
    limits = f"<Min>{low}</Min><Max>{high}</Max>"
    return f'<{kind} Name="{name}">{access}<Value>{value}</Value>{limits}</{kind}>'


def choice(name, *entries, access=""):
    listed = "".join(
        f'<EnumEntry Name="{e}"><Value>{i}</Value></EnumEntry>' for i, e in enumerate(entries)
    )
    return f'<Enumeration Name="{name}">{access}{listed}<Value>0</Value></Enumeration>'


def camera(*nodes):
    node_map = genapi.NodeMap()
    root = '<Category Name="Root"/><Port Name="Device"/>'
    node_map.load_xml_from_string(f"{HEADER}{root}{''.join(nodes)}</RegisterDescription>")
    return Features(node_map), node_map


def config(**keys):
    return GenicamConfig(kind="genicam", cti="x", **{"sync": "free-running"} | keys)


@pytest.mark.parametrize("name", EXPOSURE_US)
def test_exposure_is_set_in_microseconds_and_read_back(name):
    features, nodes = camera(number("Float", name, 100, 10, 50_000))
    features.set_number(EXPOSURE_US, 12.5, "exposure_ms", 1e-3)
    assert getattr(nodes, name).value == 12_500
    assert features.control(EXPOSURE_US, 1e-6).value == pytest.approx(0.0125)
    with pytest.raises(RigError, match=r"exposure_ms from 0\.01 to 50, not 60"):
        features.set_number(EXPOSURE_US, 60, "exposure_ms", 1e-3)


def test_an_exposure_in_unknown_units_is_left_alone():
    assert camera(number("Integer", "ExposureTimeRaw", 5, 0, 9))[0].control(EXPOSURE_US) is None


def test_a_whole_number_gain_is_rounded_and_a_locked_one_is_reported():
    features, _ = camera(number("Integer", "GainRaw", 0, 0, 1023))
    features.set_number(GAIN, 99.8, "gain")
    assert features.control(GAIN) == Control(100, 0, 1023)
    features, _ = camera(number("Float", "Gain", 3, 0, 24, READ_ONLY))
    with pytest.raises(RigError, match=r"keeps 3 for camera\.gain"):
        features.set_number(GAIN, 6, "gain")


def test_automatic_settings_are_switched_off_or_the_user_is_told():
    features, nodes = camera(
        *(choice(n, "Continuous", "Off") for n in ("GainAuto", "ExposureAuto"))
    )
    assert not features.configure(config())
    assert nodes.GainAuto.value == nodes.ExposureAuto.value == "Off"
    assert "automatic gain" in camera()[0].configure(config())[0]
    with pytest.raises(RigError, match="GainAuto"):
        camera(choice("GainAuto", "Continuous", "Off", access=READ_ONLY))[0].configure(config())


@pytest.mark.parametrize("selectors", [("LineStart", "FrameStart"), ("Other", "AcquisitionStart")])
def test_the_software_trigger_goes_on_the_frame_or_else_the_acquisition(selectors):
    features, nodes = camera(
        choice("TriggerSelector", *selectors),
        choice("TriggerMode", "Off", "On"),
        choice("TriggerSource", "Line0", "Software"),
        '<Command Name="TriggerSoftware"><Value>0</Value><CommandValue>1</CommandValue></Command>',
    )
    features.configure(config(sync="software"))
    state = (nodes.TriggerSelector.value, nodes.TriggerMode.value, nodes.TriggerSource.value)
    assert state == (selectors[1], "On", "Software")
    features.configure(config())
    assert nodes.TriggerMode.value == "Off"


def test_region_rate_and_a_mono_format_are_set():
    features, nodes = camera(
        *(
            number("Integer", name, 8, 0, 2048)
            for name in ("Width", "Height", "OffsetX", "OffsetY")
        ),
        number("Float", "AcquisitionFrameRateAbs", 100, 1, 100),
        '<Boolean Name="AcquisitionFrameRateEnabled"><Value>0</Value></Boolean>',
        choice("PixelFormat", "RGB8", "Mono8", "Mono10p"),
    )
    features.configure(config(width=640, height=480, offset_x=16, frame_rate_hz=12))
    names = (
        "Width",
        "Height",
        "OffsetX",
        "OffsetY",
        "AcquisitionFrameRateAbs",
        "AcquisitionFrameRateEnabled",
        "PixelFormat",
    )
    assert [getattr(nodes, name).value for name in names] == [640, 480, 16, 0, 12, True, "Mono10p"]


@pytest.mark.parametrize("name", ["TestPattern", "TestImageSelector"])
def test_a_test_pattern_is_switched_off_or_refused(name):
    features, nodes = camera(choice(name, "iPORTTestPattern", "Off"))
    assert "test pattern iPORTTestPattern was on" in features.configure(config())[0]
    assert getattr(nodes, name).value == "Off"
    assert not any("pattern" in notice for notice in features.configure(config()))
    with pytest.raises(RigError, match=f"will not switch {name} off"):
        camera(choice(name, "Ramp", "Off", access=READ_ONLY))[0].configure(config())


def test_gamma_is_set_to_one_or_refused_unless_it_is_switched_off():
    features, nodes = camera(number("Float", "Gamma", 0.45, 0, 4))
    assert "Gamma was 0.45" in features.configure(config())[0]
    assert nodes.Gamma.value == 1
    locked = number("Float", "Gamma", 0.45, 0, 4, READ_ONLY)
    with pytest.raises(RigError, match=r"keeps a Gamma of 0\.45"):
        camera(locked)[0].configure(config())
    features, nodes = camera(locked, '<Boolean Name="GammaEnable"><Value>1</Value></Boolean>')
    features.configure(config())
    assert not nodes.GammaEnable.value


def test_a_frame_rate_is_what_results_and_is_fixed_if_it_is_locked():
    setting = ("Float", "AcquisitionFrameRate", 100, 1, 200)
    resulting = number("Float", "ResultingFrameRate", 48, 0, 999, READ_ONLY)
    assert camera(number(*setting), resulting)[0].frame_rate() == Control(48, 1, 200)
    assert camera(number(*setting, READ_ONLY))[0].frame_rate() == Control(100, 100, 100)
    assert camera()[0].frame_rate() is None


@pytest.fixture
def grabber():
    """Its width can be set only with data valid on, and loading its user set sets the taps."""
    _, nodes = camera(
        '<Integer Name="Taps"><Value>0</Value></Integer>',
        '<Enumeration Name="SensorDigitizationTaps">'
        '<EnumEntry Name="One"><Value>0</Value></EnumEntry>'
        '<EnumEntry Name="Two"><Value>1</Value></EnumEntry><pValue>Taps</pValue></Enumeration>',
        '<Command Name="UserSetLoad"><ImposedAccessMode>WO</ImposedAccessMode>'
        "<pValue>Taps</pValue><CommandValue>1</CommandValue></Command>",
        '<Boolean Name="PixelBusDataValidEnabled"><Value>0</Value></Boolean>',
        number(
            "Integer",
            "Width",
            640,
            8,
            4096,
            "<pIsAvailable>PixelBusDataValidEnabled</pIsAvailable>",
        ),
        number("Float", "LineDelay", 0, 0, 9),
        number("Integer", "PayloadSize", 5, 0, 9, READ_ONLY),
    )
    _, card = camera(
        '<Integer Name="GevSCPSPacketSize"><Value>576</Value><Min>576</Min><Max>9000</Max>'
        "<Inc>4</Inc></Integer>"
    )
    return NamedFeatures([nodes, card]), nodes, card


def test_named_features_are_set_in_order_in_any_letter_case(grabber):
    named, nodes, card = grabber
    first = {"UserSetLoad": True, "pixelbusdatavalidenabled": True, "Width": 1280.0, "LineDelay": 1}
    named.apply([first, {"LineDelay": 2.5, "GevSCPSPacketSize": 8976}])
    named.check_kept()
    assert (nodes.SensorDigitizationTaps.value, nodes.Width.value) == ("Two", 1280)
    assert (nodes.LineDelay.value, card.GevSCPSPacketSize.value) == (2.5, 8976)
    named.apply([{"SensorDigitizationTaps": "one"}])
    assert nodes.SensorDigitizationTaps.value == "One"


@pytest.mark.parametrize(
    ("table", "complaint"),
    [
        ({"Width": 1280, "PixelBusDataValidEnabled": True}, "Width at that point"),
        ({"SensorDigitisationTaps": "Two"}, "did you mean SensorDigitizationTaps"),
        ({"SensorDigitizationTaps": 2}, "one of One, Two for camera.features.Sensor"),
        ({"PixelBusDataValidEnabled": "false"}, "true or false"),
        ({"GevSCPSPacketSize": 8977}, "576 to 9000 in steps of 4"),
        ({"GevSCPSPacketSize": 10**30}, "576 to 9000"),
        ({"LineDelay": True}, "0 to 9"),
        ({"PayloadSize": 6}, "keeps 5"),
        ({"UserSetLoad": "UserSet1"}, "is a command"),
    ],
)
def test_a_named_feature_that_cannot_be_set_says_why(grabber, table, complaint):
    with pytest.raises(RigError, match=complaint):
        grabber[0].apply([table])
