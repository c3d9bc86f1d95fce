"""Graphs dumped by GraphEngine, the graph compiler of the Ascend toolchain."""
