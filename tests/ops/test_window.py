"""The arithmetic of windows, against laying each one out tap by tap."""

from itertools import combinations, product

from engine.ops.reach import Extent
from engine.ops.window import Slide, Window

WINDOWS = [Window(*fields) for fields in product((1, 2, 3), (1, 2, 3), (1, 2), (0, 1, 2), (0, 2))]


def laid_out(window, length):
    """For each result, the input positions under its taps."""
    starts = range(-window.before, length + window.after, window.stride)
    taps = ([start + tap * window.dilation for tap in range(window.taps)] for start in starts)
    return [each for each in taps if each[-1] < length + window.after]


def test_results_are_the_windows_that_fit():
    for window, length in product(WINDOWS, (5, 6, 9)):
        results = laid_out(window, length)
        slide = Slide(window, length, len(results))
        assert window.positions(length) == len(results)
        assert (slide.last_start, slide.overshoot) == (results[-1][0], results[-1][-1] + 1 - length)


def test_same_padding_is_the_least_that_gives_a_result_for_each_stride():
    for window, length in product(WINDOWS, range(1, 9)):
        same, wanted = window.padded_same(length), -(-length // window.stride)
        assert len(laid_out(same, length)) == wanted
        assert same.after - same.before in (0, 1)
        assert not same.after or len(laid_out(same._replace(after=same.after - 1), length)) < wanted


def test_a_piece_with_its_own_padding_reads_the_same_positions():
    for window in WINDOWS:
        results = laid_out(window, 7)
        for start, stop in combinations(range(len(results) + 1), 2):
            assert window.covers(Extent(start, stop)) == (results[start][0], results[stop - 1][-1] + 1)
            if need := window.reach(0).needs(Extent(start, stop), 7):
                before, after = window.padding_of(Extent(start, stop), 7)
                own = laid_out(window._replace(before=before, after=after), need.length)
                assert [[at + need.start for at in taps] for taps in own] == results[start:stop]


def test_a_transposed_window_reaches_the_inputs_that_write_to_a_position():
    for window in (each for each in WINDOWS if each.dilation == 1):
        written = laid_out(window, 9)
        for position in range(9):
            writers = [at for at, taps in enumerate(written) if position in taps]
            need = window.transposed_reach(0).needs(Extent(position, position + 1), len(written))
            assert need == ((writers[0], writers[-1] + 1) if writers else None)
