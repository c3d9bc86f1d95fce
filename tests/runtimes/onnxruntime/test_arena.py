from engine.runtimes.onnxruntime.arena import Arena, Pattern
from engine.runtimes.onnxruntime.replay import Event, Frame, Use, replay
from tests.runtimes.onnxruntime.networks import MIB


def tables(*regions):
    return sum(regions) * MIB // 32


def test_only_what_was_handed_out_is_resident():
    arena = Arena()
    arena.take(5 * MIB)
    assert arena.resident == 5 * MIB + tables(8)


def test_a_chunk_is_split_only_if_it_is_twice_as_large_as_needed():
    assert [Arena().take(size)[0] for size in (MIB // 2, MIB // 2 + 256)] == [MIB // 2, MIB]


def test_freed_neighbours_join():
    arena = Arena()
    for chunk in [arena.take(MIB // 4) for _ in range(4)]:
        arena.release(*chunk)
    arena.take(MIB)
    assert arena.resident == MIB + tables(1)


def test_regions_never_join():
    arena = Arena()
    for size in (MIB, 2 * MIB, 3 * MIB):
        arena.release(*arena.take(size))
    assert arena.resident == 6 * MIB + tables(1, 2, 4)


def test_the_pattern_fills_the_smallest_gap():
    pattern = Pattern()
    wide, _, narrow, _ = (pattern.take(size) for size in (30, 1, 20, 1))
    pattern.release(*wide)
    pattern.release(*narrow)
    assert (pattern.take(15), pattern.size) == ((31, 46), 52)


def test_results_that_are_held_can_push_scratch_into_a_new_region():
    # In the second run the result lands in the region of the scratch, which then no longer fits there.
    frame = Frame([Event(Use.RESULT, "y", 4 * MIB), Event(Use.SCRATCH, "s", 64 * MIB), Event(Use.END, "s")], trips=1)
    dropped, held = (replay(frame, has_pattern=True, holds_results=holds).all_runs // MIB for holds in (False, True))
    assert (dropped, held) == (70, 136)
