import pytest

from difftest.suites.programs.emit import opencl
from difftest.suites.programs.tree import INT, UINT, Type, cast, resource
from tests.programs.kernels import LID, kernel, store


@pytest.mark.parametrize(
    ("type_", "value", "text"),
    [
        (INT, resource(UINT, "x", "any"), "as_int(x)"),
        (Type("char"), resource(INT, "x", "any"), "as_char((uchar)x)"),
        (Type("short", 4), resource(Type("long", 4), "x", "any"), "as_short4(convert_ushort4(x))"),
        (Type("char"), LID, "as_char((uchar)(uint)get_local_id(0))"),
        (INT, LID, "get_local_id(0)"),
        (Type("long"), resource(UINT, "x", "any"), "x"),
        (Type("uchar"), resource(INT, "x", "any"), "x"),
    ],
)
def test_no_conversion_is_left_to_the_implementation(type_, value, text):
    assert f" = {text};" in opencl.source([kernel(store(cast(type_, value)))])
