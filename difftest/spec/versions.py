"""The versions of OpenCL and of OpenCL C. They are texts such as "1.2", which compare in the right order."""

import re
from collections.abc import Collection

API = ("1.0", "1.1", "1.2", "2.0", "2.1", "2.2", "3.0", "3.1")
LANGUAGES = tuple(version for version in API if version not in ("2.1", "2.2"))  # those two kept OpenCL C 2.0


def selectable(capabilities: Collection[str], least: str = "1.1") -> list[str]:
    """The versions of OpenCL C that -cl-std can ask of such a device, oldest first. It has no name for 1.0."""
    return [version for version in LANGUAGES if version >= max(least, "1.1") and f"opencl-c-{version}" in capabilities]


def selected(options: str, capabilities: Collection[str] = ()) -> str:
    """The version of OpenCL C under these build options. Without -cl-std it is the device's newest 1.x."""
    older = [version for version in LANGUAGES if version < "2.0" and f"opencl-c-{version}" in capabilities]
    return str(["1.2", *older, *re.findall(r"(?<!\S)-cl-std=(?:CL)?(\S*)", options)][-1])
