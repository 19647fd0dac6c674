"""The capabilities that a program needs of a device, on any input."""

from difftest.model import capabilities
from difftest.model.types import SCALARS
from difftest.spec import atomics, versions
from difftest.suites.programs.collectives import COLLECTIVES
from difftest.suites.programs.hints import HINTS, OPENCL_C_2
from difftest.suites.programs.operations import OPERATIONS
from difftest.suites.programs.recipe import DEBUGGING, Sample
from difftest.suites.programs.tree import GENERIC, Node, types_in

_FLOAT = ("full-profile", "float-round-to-nearest", "float-inf-nan")
_HALF = ("half-round-to-nearest", "half-inf-nan")
OF_KIND = {
    name: (*capabilities.for_types([scalar]), *_FLOAT * scalar.is_float, *_HALF * (name == "half"))
    for name, scalar in SCALARS.items()
}
_PROGRAM_SCOPE = (OPENCL_C_2, "__opencl_c_program_scope_global_variables")
OF_ROLE = {
    "preset": _PROGRAM_SCOPE,
    "static": _PROGRAM_SCOPE,
    "image": ("images", "full-profile"),  # which has the formats with 32-bit channels
    GENERIC: (OPENCL_C_2, "__opencl_c_generic_address_space"),
}
OF_SCOPE = {
    scope: (OPENCL_C_2, "atomic-order-relaxed", atomics.SCOPES[scope].atomic, atomics.SCOPES[scope].feature)
    for scope in ("work_group", "device")
}
NON_UNIFORM = (OPENCL_C_2, "non-uniform-work-groups")


def of_sample(sample: Sample) -> set[str]:
    """With the version of OpenCL C that its options select."""
    version = versions.selected(sample.options)
    return _of_launch(sample) - {OPENCL_C_2} | ({f"opencl-c-{version}"} if version >= "2.0" else set())


def has_its_version(sample: Sample) -> bool:
    return versions.selected(sample.options) >= "2.0" or OPENCL_C_2 not in _of_launch(sample)


def _of_launch(sample: Sample) -> set[str]:
    needed = of_program(sample.program) | set(NON_UNIFORM if sample.geometry.short else ())
    return needed | {OPENCL_C_2} if DEBUGGING in sample.options.split() else needed


def of_program(program: Node) -> set[str]:
    needed = {"opencl-c-1.1"}
    for type_ in types_in(program):
        needed.update(OF_KIND.get(type_.kind, ()), OF_ROLE.get(type_.role, ()), OF_SCOPE.get(type_.scope, ()))
    for node in program.walk():
        if node.hints:
            needed.update(*(HINTS[hint].requires for hint in node.hints))
        if node.op == "apply":
            needed.add(OPERATIONS[node.text].requires)
        elif node.op == "collective":
            needed.update(COLLECTIVES[node.text].requires)
    return needed - {""}
