import pytest

from engine import InputError
from engine.export.loader.addresses import AddressTable, Patch, address_table, slot_table
from tests.graphs import chain, graph, node, planned


@pytest.fixture
def table():
    document = chain(1024, 8192, 1024, 2048, 1000, 512)
    document["nodes"][2]["workspaces"] = [3000]
    document["tensors"]["t0"]["slices"] = [0, 512]
    document["nodes"][1] |= {"inputs": ["t1", "t0"], "input_offsets": [0, 512], "args_offset": 8}
    return AddressTable(planned(document, "priority"), base=1_000_000)


BUFFERS = {"t0": (5_000_000, 1024), "t5": (6_000_000, 512)}


def test_a_fused_input_has_an_entry_per_slice(table):
    assert [(entry.address, entry.size) for entry in table.records[0].entries] == [(1009728, 1024), (1010240, 1024)]
    assert address_table(table.plan).address.tolist() == [9728, 10240, 9216]
    assert slot_table(table.plan)[["node", "byte"]].to_numpy().tolist() == [["n1", 0], ["n2", 16], ["n5", 8]]


def test_patching_redirects_every_slot(table):
    patches, warnings = table.patch(BUFFERS)
    assert [patch[2:] for patch in patches] == [("n1", 0, 5_000_000), ("n2", 16, 5_000_512), ("n5", 8, 6_000_000)]
    assert not warnings


def test_a_buffer_may_lack_the_padding_and_a_long_one_draws_a_warning(table):
    assert table.patch({"t0": (1, 960), "t5": (2, 600)})[1] == ["output 't5' needs only 512 of its buffer's 600 bytes"]


@pytest.mark.parametrize(
    ("buffers", "cause"),
    [
        ({"t0": (1, 1024)}, "'t5' has no buffer"),
        (BUFFERS | {"t1": (1, 1)}, "no such input or output"),
        (BUFFERS | {"t0": (0, 1024)}, "null"),
        (BUFFERS | {"t0": (1, 959)}, "needs 1,024 bytes"),
    ],
)
def test_wrong_buffers_are_refused(table, buffers, cause):
    with pytest.raises(InputError, match=cause):
        table.patch(buffers)


def test_an_output_has_its_raw_size_and_an_input_its_stored_one():
    tensor = {"shape": [100], "dtype": "int8"}
    table = address_table(planned(graph([node("n", "x", "y")], "x", "y", x=tensor, y=tensor)))
    assert table.data_size.tolist() == [160, 100]


@pytest.mark.parametrize(
    ("keys", "reason"),
    [
        ({"fixed_addresses": True}, "a task has fixed its address"),
        ({"continuous_inputs": True}, "it is part of a continuous run"),
        ({"alias": {"y": "x"}}, "it shares its buffer with another input or output"),
    ],
)
def test_what_cannot_be_redirected_is_copied(keys, reason):
    table = AddressTable(planned(graph([node("n", "x", "y", **keys)], "x", "y", x=64, y=64)))
    assert table.records[0].copy_only == reason
    assert table.patch({"x": (1, 64), "y": (2, 64)})[0][0] == Patch(
        "copy in", "x", "", None, table.records[0].base_address
    )


def test_the_producers_of_a_virtual_output_are_patched_at_their_slices():
    nodes = [node("p", "", "a"), node("q", "", "b"), node("cat", "a b", "y", virtual="concat")]
    patches, _ = AddressTable(planned(graph(nodes, "", "y", a=60, b=40, y=100))).patch({"y": (1000, 100)})
    assert [(patch.node, patch.address) for patch in patches] == [("p", 1000), ("q", 1060)]


def test_only_the_active_batch_is_patched():
    nodes = [node("small", "x", batch="1"), node("large", "x", batch="8"), node("both", "x")]
    patches, _ = AddressTable(planned(graph(nodes, "x", x=64))).patch({"x": (1, 64)}, "8")
    assert [patch.node for patch in patches] == ["large", "both"]


def test_slots_of_a_later_tenant_are_not_taken_for_the_inputs():
    plan = planned(chain(64, 64, 64, 64, target="generic"))
    assert plan.address("t2") == plan.address("t0")
    assert slot_table(plan).query("tensor == 't0'").node.tolist() == ["n1"]
