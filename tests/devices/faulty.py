"""Parts that go wrong in each way that the supervisor has to survive."""

import os
import time
from importlib import import_module

from tests.devices.supervisor import Part

_broken = []


def fine(_seconds):
    yield {"process": os.getpid()}


def breaks_the_device(_seconds):
    _broken.append(True)
    raise RuntimeError("device-side assert triggered")


def hangs(_seconds):
    yield {}
    time.sleep(600)


def start():
    parts = {
        "first": fine,
        "raises": lambda _: 1 / 0,
        "lacks a package": lambda _: import_module("absent_package.part"),
        "lacks a module of ours": lambda _: import_module("tests.absent"),
        "second": fine,
        "breaks the device": breaks_the_device,
        "third": fine,
        "dies": lambda _: os._exit(1),
        "hangs": hangs,
        "last": fine,
    }
    return {}, {name: Part(run, 1e-9 if run is hangs else 1) for name, run in parts.items()}


def recover():
    assert not _broken
