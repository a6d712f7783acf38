"""The dependencies. They are not in pyproject.toml because some depend on this Python's build.

Numba, pygraphviz and safetensors are hard to compile and the package works without them, so each
is asked for only where it has a wheel.
"""

from packaging.markers import Marker
from packaging.tags import sys_tags
from setuptools import setup

LINUX = "sys_platform == 'linux' and platform_machine == 'x86_64'"
LINUX_ARM = "sys_platform == 'linux' and platform_machine == 'aarch64'"
MAC = "sys_platform == 'darwin' and platform_machine == 'x86_64'"
MAC_ARM = "sys_platform == 'darwin' and platform_machine == 'arm64'"
WINDOWS = "sys_platform == 'win32' and platform_machine == 'AMD64'"
WINDOWS_ARM = "sys_platform == 'win32' and platform_machine == 'ARM64'"

# Each wheel's platform tag: (the marker nearest to it, the Pythons that it is built for).
# "t" is a free-threaded Python, and "abi3" is every version that is not free-threaded.
NUMBA = {
    "manylinux_2_27_x86_64": (LINUX, "cp311 cp312 cp313 cp314 cp314t cp315"),
    "manylinux_2_27_aarch64": (LINUX_ARM, "cp311 cp312 cp313 cp314 cp314t cp315"),
    "macosx_12_0_arm64": (MAC_ARM, "cp311 cp312 cp313 cp314 cp314t cp315"),
    "win_amd64": (WINDOWS, "cp311 cp312 cp313 cp314 cp314t cp315"),
    "win_arm64": (WINDOWS_ARM, "cp312 cp313 cp314"),
}
OLD_NUMBA = {"macosx_10_15_x86_64": (MAC, "cp311 cp312 cp313")}  # 0.62 is the last for Intel Macs
PYGRAPHVIZ = {
    "manylinux_2_28_x86_64": (LINUX, "abi3"),
    "manylinux_2_28_aarch64": (LINUX_ARM, "abi3"),
    "macosx_11_0_x86_64": (MAC, "abi3"),
    "macosx_11_0_arm64": (MAC_ARM, "abi3"),
    "win_amd64": (WINDOWS, "abi3"),
}
SAFETENSORS = {**PYGRAPHVIZ, "win_arm64": (WINDOWS_ARM, "abi3")}


def where_built(requirement: str, wheels: dict[str, tuple[str, str]]) -> list[str]:
    """Ask for `requirement` only where one of its `wheels` can be installed.

    A marker says so for the usual platforms, and holds if our own wheel is taken to another
    machine. It cannot see musl, an old system, or a free-threaded or 32-bit Python. So where it
    is wrong about the Python that is running, that Python's own tags decide.
    """
    built = {(abi, platform) for platform, (_, abis) in wheels.items() for abi in abis.split()}
    fits = any((tag.abi, tag.platform) in built for tag in sys_tags())
    systems = " or ".join(f"({system}{versions(abis)})" for system, abis in wheels.values())
    marker = f"platform_python_implementation == 'CPython' and ({systems})"
    if Marker(marker).evaluate() == fits:
        return [f"{requirement}; {marker}"]
    return [requirement] if fits else []


def versions(abis: str) -> str:
    """The end of a marker that lets in only these Pythons."""
    minors = [abi.removeprefix("cp3").removesuffix("t") for abi in abis.split()]
    limits = f" and python_version >= '3.{minors[0]}' and python_version <= '3.{minors[-1]}'"
    return "" if abis == "abi3" else limits


setup(
    install_requires=[
        "numpy>=2.1",
        "graphviz>=0.20",
        "joblib>=1.5",  # counts the physical cores
        "pillow>=10.0",
        "tqdm>=4.60",
        *where_built("numba>=0.61", NUMBA),
        *where_built("numba>=0.61,<0.63", OLD_NUMBA),
    ],
    extras_require={
        "viz": ["matplotlib>=3.8.4", *where_built("pygraphviz>=2.0", PYGRAPHVIZ)],
        "tensorboard": ["tensorboardX>=2.6.5"],
        "onnx": ["onnx>=1.17"],
        "mpi": ["mpi4py>=4.1", "threadpoolctl>=3.5"],
        # pip takes these two for different packages, and would write one over the other.
        "cuda12": ["cupy-cuda12x>=14"],
        "cuda13": ["cupy-cuda13x>=14"],
        "dev": [
            "tinygrad-cnn[viz,tensorboard]",
            "expecttest",  # for PyTorch's own samples
            "hypothesis",
            "ipykernel",
            "jupyter_client",
            "jupytext>=1.16",
            "mypy>=2.5,<2.6",
            "nbclient",
            "pytest>=8.2",
            "pytest-xdist",
            "ruff>=0.17,<0.18",
            "scipy",
            "selenium",
            *where_built("safetensors", SAFETENSORS),
        ],
    },
)
