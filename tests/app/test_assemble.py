import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from icmos_app.pipeline.assemble import Assembler
from icmos_drivers.field import Colour, Field, Levels


def field(counter, colour, epoch=0):
    """Its pixels tell its counter, once the levels are applied."""
    return Field(
        np.full((2, 2), 100 + 2 * counter, np.uint16),
        Colour(colour),
        counter,
        Levels(100, 102),
        0.0,
        epoch,
    )


@given(st.sets(st.integers(0, 40)), st.integers(0, 2))
def test_any_losses_leave_exactly_the_whole_cycles(arriving, phase):
    assembler = Assembler()
    added = [assembler.add(field(n, (n + phase) % 3)) for n in sorted(arriving)]
    cycles = [cycle.fields[:, 0, 0].tolist() for cycle in added if cycle]
    reds = (n for n in sorted(arriving) if (n + phase) % 3 == 0)
    assert cycles == [[n, n + 1, n + 2] for n in reds if {n + 1, n + 2} <= arriving]
    assert 0 <= len(arriving) - 3 * len(cycles) - assembler.discarded <= 2


@given(st.lists(st.tuples(st.integers(0, 2), st.sampled_from([1, 1, 1, 2])), max_size=60))
def test_a_cycle_is_red_green_blue_within_one_epoch(steps):
    assembler = Assembler()
    for n, (colour, epoch) in enumerate(steps):
        whole = n >= 2 and steps[n - 2 : n + 1] == [(0, epoch), (1, epoch), (2, epoch)]
        assert (assembler.add(field(n, colour, epoch)) is not None) == whole


def test_noise_below_black_is_kept():
    assembler, dark = Assembler(), np.full((2, 2), 90, np.uint16)
    cycles = [
        assembler.add(Field(dark, colour, colour, Levels(100, 200), 0.0)) for colour in Colour
    ]
    np.testing.assert_allclose(cycles[-1].fields, -0.1)
