"""Dropping the channels of int8 tensors that are constant or never read. A channel is an index of the last axis."""
