"""What the host's C library prints. A device that prints the same needs no closer look."""

import ctypes

from difftest.suites.printf.recipe import FLOATING, INTEGER, Calls, Directive

_snprintf = ctypes.CDLL(None).snprintf
_snprintf.argtypes = (ctypes.c_char_p, ctypes.c_size_t, ctypes.c_char_p)  # some ABIs pass the rest differently
_ROOM = 1024  # for one lane: the largest double has 309 digits before the point


def text_of(test: Calls) -> bytes:
    return b"".join(map(converted, test.directives)) + b"\n"


def converted(directive: Directive) -> bytes:
    conversion, values = directive.conversion, directive.values
    arguments: list[object]
    if conversion in INTEGER:
        conversion, arguments = f"ll{conversion}", [ctypes.c_longlong(directive.integer(bits)) for bits in values]
    elif conversion in FLOATING:
        arguments = [ctypes.c_double(directive.scalar.value(bits)) for bits in values]
    elif conversion:
        arguments = [directive.text if conversion == "s" else ctypes.c_int(values[0]) if values else None]
    else:
        return directive.text
    spelled = f"%{directive.modifiers}{conversion}".encode()
    room = ctypes.create_string_buffer(_ROOM + len(directive.text))
    return b",".join(ctypes.string_at(room, _snprintf(room, len(room), spelled, one)) for one in arguments)
