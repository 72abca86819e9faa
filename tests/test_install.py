"""Installing needs no compiler. scripts/check-install tries the installations themselves."""

import tomllib
from pathlib import Path

import pytest
from packaging import markers, tags, utils

LOCKED = tomllib.loads((Path(__file__).parents[1] / "uv.lock").read_text("utf-8"))["package"]


def manylinux(machine):
    return [f"manylinux_2_{glibc}_{machine}" for glibc in range(5, 29)]


SYSTEMS = {
    "Linux-x86_64": ("linux", manylinux("x86_64")),
    "Linux-aarch64": ("linux", manylinux("aarch64")),
    "Darwin-arm64": ("darwin", list(tags.mac_platforms((14, 0), "arm64"))),
    "Windows-AMD64": ("win32", ["win_amd64"]),
}


def needed(environment):
    """What a plain installation brings, by name."""
    found, waiting = {}, [{"name": "classmark"}]
    while waiting:
        need = waiting.pop()
        marker = need.get("marker")
        if need["name"] in found or (marker and not markers.Marker(marker).evaluate(environment)):
            continue
        (found[need["name"]],) = (
            package
            for package in LOCKED
            if package["name"] == need["name"] and need.get("version") in (None, package["version"])
        )
        waiting += found[need["name"]].get("dependencies", [])
    del found["classmark"]
    return found


@pytest.mark.parametrize("minor", [11, 12, 13])
@pytest.mark.parametrize("system", SYSTEMS)
def test_every_dependency_has_a_wheel(system, minor):
    (name, machine), (platform, platforms) = system.split("-"), SYSTEMS[system]
    packages = needed(
        {
            "python_full_version": f"3.{minor}.0",
            "sys_platform": platform,
            "platform_system": name,
            "platform_machine": machine,
        }
    )
    usable = {
        *tags.cpython_tags((3, minor), [f"cp3{minor}"], platforms),
        *tags.compatible_tags((3, minor), f"cp3{minor}", platforms),
    }

    def fits(wheel):
        return usable & utils.parse_wheel_filename(wheel["url"].rpartition("/")[2])[3]

    assert "llvmlite" in packages  # The walk reaches the dependencies' own.
    assert not [name for name, own in packages.items() if not any(map(fits, own.get("wheels", [])))]
