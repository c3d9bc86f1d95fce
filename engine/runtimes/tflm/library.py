"""A kernel library in one of its releases, and the releases that are known of it."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

from engine.base.errors import InputError, suggestion
from engine.runtimes.tflm.kernel import Kernel
from engine.runtimes.tflm.records import SHORT_ENUMS, EnumWidth


class Library(NamedTuple):
    title: str  # in a user's words
    version: str  # of the sources that the entries follow
    kernels: Mapping[str, Kernel]  # by operator; a custom operator stands under its registered name
    in_place: tuple[str, ...]  # the operators whose output may lie on an input
    emulated_chip: str = ""  # the chip that it is for, if that is no Arm and the entries were checked only on one
    enums: EnumWidth = SHORT_ENUMS  # as its usual compiler has them
    state_overruns: Mapping[str, int] = {}  # by operator, the bytes that it uses beyond its state on an int8 input


class Release(NamedTuple):
    name: str  # what a user chooses it with
    title: str  # continues "With ..."
    library: Library
    others: tuple["Release", ...] = ()  # what else the name may mean, where it tells only one of two components


class Releases(NamedTuple):
    """The releases of one library that may differ in what they need."""

    known: tuple[Release, ...]  # the newest first
    other: Callable[[str], Release | None] | None = None  # the release for any further name that a user may give

    @property
    def newest(self) -> Library:
        return self.known[0].library

    def named(self, name: str) -> Release:
        known = {release.name: release for release in self.known}
        if release := known.get(name) or (self.other and self.other(name)):
            return release
        raise InputError(
            f"{name!r} is not a known release of these kernels, which are {', '.join(known)}{suggestion(name, known)}",
            option="release",
        )

    def to_serve(self, name: str | None) -> tuple[Release, ...]:
        """Those that the name may mean, or without one all."""
        if name is None:
            return self.known
        release = self.named(name)
        return release, *release.others
