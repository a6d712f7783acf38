"""What setup.py asks for, on machines that have wheels and on those that have none."""

import runpy
import sys
from pathlib import Path
from unittest import mock

import pytest
from packaging import markers, tags
from packaging.requirements import Requirement

SETUP = Path(__file__).parents[2] / "setup.py"
GLIBC = [f"manylinux_2_{minor}_x86_64" for minor in range(17, 37)]
ALL = "numba pygraphviz safetensors"

# name: (sys.platform, platform.machine(), the ABI, the platform tags, what has a wheel there)
USUAL = {
    "Linux": ("linux", "x86_64", "cp313", GLIBC, ALL),
    "Linux on Arm": ("linux", "aarch64", "cp311", [t[:-6] + "aarch64" for t in GLIBC], ALL),
    "Apple Silicon": ("darwin", "arm64", "cp315", [*tags.mac_platforms((15, 0), "arm64")], ALL),
    "Intel Mac": ("darwin", "x86_64", "cp313", [*tags.mac_platforms((13, 0), "x86_64")], ALL),
    "Windows": ("win32", "AMD64", "cp314", ["win_amd64"], ALL),
    "Windows on Arm": ("win32", "ARM64", "cp313", ["win_arm64"], "numba safetensors"),
    "Windows on Arm, 3.11": ("win32", "ARM64", "cp311", ["win_arm64"], "safetensors"),
    "a future Python": ("linux", "x86_64", "cp320", GLIBC, "pygraphviz safetensors"),
    "Raspberry Pi, 32 bits": ("linux", "armv7l", "cp311", ["manylinux_2_36_armv7l"], ""),
    "Pyodide": ("emscripten", "wasm32", "cp314", ["pyemscripten_2026_0_wasm32"], ""),
}
HIDDEN_FROM_MARKERS = {
    "free-threaded": ("linux", "x86_64", "cp314t", GLIBC, "numba"),
    "musl": ("linux", "x86_64", "cp313", ["musllinux_1_2_x86_64"], ""),
    "old glibc": ("linux", "x86_64", "cp311", GLIBC[:1], ""),
    "old macOS": ("darwin", "x86_64", "cp314", [*tags.mac_platforms((10, 15), "x86_64")], ""),
    "32-bit Python": ("win32", "AMD64", "cp312", ["win32"], ""),
    "x64 Python on Arm": ("win32", "ARM64", "cp312", ["win_amd64"], ALL),
}
MACHINES = USUAL | HIDDEN_FROM_MARKERS


def environment(machine):
    system, processor, abi, *_ = MACHINES[machine]
    return {
        "sys_platform": system,
        "platform_machine": processor,
        "python_version": f"3.{abi[3:5]}",
    }


def requirements(machine):
    """Run setup.py as if on `machine`, and return what [dev] would install."""
    _, _, abi, platforms, _ = MACHINES[machine]
    supported = list(tags.cpython_tags((3, int(abi[3:5])), [abi], platforms))
    setuptools, facts = mock.Mock(), markers.default_environment() | environment(machine)
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(sys.modules, "setuptools", setuptools)
        patch.setattr(tags, "sys_tags", supported.copy)
        patch.setattr(markers, "default_environment", facts.copy)
        runpy.run_path(str(SETUP))
    given = setuptools.setup.call_args.kwargs
    extras = given["extras_require"]
    return [Requirement(line) for line in given["install_requires"] + extras["viz"] + extras["dev"]]


def asked_for(built_on, installed_on):
    facts = environment(installed_on)
    wanted = [r for r in requirements(built_on) if not r.marker or r.marker.evaluate(facts)]
    return " ".join(r.name for r in wanted if r.name in ALL.split())


@pytest.mark.parametrize("machine", MACHINES)
def test_compiled_packages_are_asked_for_just_where_they_have_wheels(machine):
    assert asked_for(machine, machine) == MACHINES[machine][-1]


@pytest.mark.parametrize("machine", USUAL)
def test_our_wheel_can_be_taken_to_another_machine(machine):
    assert asked_for("Linux", machine) == MACHINES[machine][-1]
