"""Each buffer is a host array of its own name, which holds its initial values and, in the end, its results."""

from itertools import cycle, islice
from typing import NamedTuple

from difftest.export import values
from difftest.export.host.writer import Writer
from difftest.model.case import POISON, Buffer, Case
from difftest.model.image import Image
from difftest.model.types import Scalar

_STACK_BYTES = 4096  # a larger array is static
_SPELLED_OUT = 32  # a longer run of repeating elements is written by a loop
_ACCESS = {"read_write": "", "read_only": "CL_MEM_READ_ONLY", "write_only": "CL_MEM_WRITE_ONLY"}
_PLACEMENT = {
    "device": "CL_MEM_COPY_HOST_PTR",
    "alloc_host_ptr": "CL_MEM_ALLOC_HOST_PTR | CL_MEM_COPY_HOST_PTR",
    "use_host_ptr": "CL_MEM_USE_HOST_PTR",
    "svm": "CL_MEM_SVM_FINE_GRAIN_BUFFER",
    "svm_atomics": "CL_MEM_SVM_FINE_GRAIN_BUFFER | CL_MEM_SVM_ATOMICS",
}


class _Array(NamedTuple):
    name: str
    scalar: Scalar


class Buffers:
    def __init__(self, out: Writer, case: Case, read: set[str]) -> None:
        """Declares and creates the buffers. Those named in `read` can be read back."""
        self.out, self.case, self.read = out, case, read
        self.buffers = {buffer.name: buffer for buffer in case.buffers}
        self.objects: dict[str, str] = {}
        declared = (one for one in case.buffers if not one.parent or (one.name in read and not one.image))
        self._arrays = {buffer.name: self._declare(buffer) for buffer in declared}
        for buffer in case.buffers:
            if not buffer.on_host:
                self._create(buffer)

    def view(self, name: str, scalar: Scalar) -> str:
        """A C expression for the host array, cast to elements of this type if it has another."""
        array = self._arrays[name]
        return array.name if array.scalar == scalar else f"((cl_{scalar.name} *){array.name})"

    def pointer(self, name: str, offset: int = 0) -> str:
        array = self._arrays[name]
        index, rest = divmod(offset, array.scalar.size)
        if rest:
            return f"(char *){array.name} + {offset}"
        return f"{array.name} + {index}" if index else array.name

    def read_back(self, *, may_map: bool) -> None:
        for name, memory in self.objects.items():
            if name in self.read and (image := self.buffers[name].image):
                self._read_image(self.buffers[name], image)
            elif name in self.read:
                self.out.read_back(memory, self._arrays[name].name, may_map=may_map)

    def release(self) -> None:
        for memory in reversed(self.objects.values()):
            self.out.release_memory(memory)
        for buffer in filter(_is_svm, self.case.buffers):
            self.out.add(f"clSVMFree(ctx, {self.pointer(buffer.name)});")

    def _read_image(self, buffer: Buffer, image: Image) -> None:
        """Into a new array, since the first may have pitches, and be the image's own memory."""
        out, scalar = self.out, values.element_type(buffer.type, buffer.size)
        name = out.name(f"{buffer.name}_texels")
        self._arrays[buffer.name] = _Array(name, scalar)
        out.add(f"static cl_{scalar.name} {name}[{buffer.size // scalar.size}];\nmemset({name}, 0xcd, sizeof({name}));")
        where = out.array("size_t", "origin", (0, 0, 0)), out.array("size_t", "region", image.shape)
        out.call(
            "clEnqueueReadImage", "queue", self.objects[buffer.name], "CL_TRUE", *where, 0, 0, name, 0, "NULL", "NULL"
        )

    def _create_image(self, buffer: Buffer, image: Image, kind: str, memory: str) -> None:
        out, access = self.out, f"CL_MEM_{buffer.access.upper()}"
        image_format, description = out.name(f"{buffer.name}_format"), out.name(f"{buffer.name}_desc")
        image_type = f"CL_MEM_OBJECT_IMAGE{image.type.upper()}"
        # The headers of OpenCL 2.0, which Beignet has, lack this one.
        data_type = {"UNORM_INT_101010_2": "0x10e0"}.get(image.format.data_type, f"CL_{image.format.data_type}")
        supported = out.name("supported")
        fields = f"{{CL_{image.format.order}, {data_type}}}"
        out.add(f"cl_image_format {image_format} = {fields}, {supported}[1024] = {{{{0, 0}}}};")
        out.add(f"clGetSupportedImageFormats(ctx, {access}, {image_type}, 1024, {supported}, NULL);")
        is_listed = f"memmem({supported}, sizeof({supported}), &{image_format}, sizeof({image_format}))"
        out.skip_unless(is_listed, f"images of {image.format}")
        names = ("type", "width", "height", "depth", "array_size", "row_pitch", "slice_pitch")
        numbers = (image_type, *image.described, image.row_pitch, image.slice_pitch)
        members = {f"image_{name}": value for name, value in zip(names, numbers, strict=True) if value}
        out.struct(
            "cl_image_desc", description, members | ({"buffer": self.objects[buffer.parent]} if buffer.parent else {})
        )
        flags, host = (access, "NULL") if buffer.parent else (_flags(buffer), self.pointer(buffer.name))
        out.create(kind, memory, "clCreateImage", "ctx", flags, f"&{image_format}", f"&{description}", host)

    def _declare(self, buffer: Buffer) -> _Array:
        out, name = self.out, self.out.name(buffer.name)
        scalar, elements, count = values.typed_contents(buffer)
        scalar = values.exact_type(scalar, elements)
        byte = buffer.data[:1]
        uniform = not buffer.data.strip(byte) and (byte == POISON or count > _SPELLED_OUT)
        # The driver keeps a pointer to host memory, which is therefore static, and aligned for every vector type.
        kept_by_driver = not buffer.parent and buffer.memory in ("host", "use_host_ptr")
        set_again = self.case.trials > 1 or self.case.has_threads
        static = kept_by_driver or buffer.size > _STACK_BYTES
        alignment = " __attribute__((aligned(4096)))" if kept_by_driver else ""
        declaration = f"{'static ' if static else ''}cl_{scalar.name} {name}[{count}]{alignment}"
        if scalar.name != buffer.type and not uniform:
            out.comment(f"The bits of {buffer.type} values.")
        if _is_svm(buffer):
            kind = f"cl_{scalar.name} *"
            out.add(f"{kind}{name} = ({kind})clSVMAlloc(ctx, {_flags(buffer)}, {buffer.size}, 128);")
            out.allocated(name)
        elif buffer.parent or uniform or count > max(len(elements), _SPELLED_OUT) or (static and set_again):
            out.declare(f"{declaration};", file_scope=self.case.has_threads)
        else:
            out.table(declaration, [values.c_literal(scalar, bits) for bits in islice(cycle(elements), count)])
            return _Array(name, scalar)
        if uniform and not buffer.parent:
            size = buffer.size if _is_svm(buffer) else f"sizeof({name})"
            out.add(f"memset({name}, {byte[0]:#04x}, {size});")
        elif not buffer.parent:
            value = repeating(out, scalar, f"{name}_values", elements, count)
            with out.block(f"for (size_t i = 0; i < {count}; i++)"):
                out.add(f"{name}[i] = {value};")
        return _Array(name, scalar)

    def _create(self, buffer: Buffer) -> None:
        out = self.out
        kind, memory = out.memory_object(buffer.name)
        self.objects[buffer.name] = memory
        if buffer.image:
            self._create_image(buffer, buffer.image, kind, memory)
        elif buffer.parent:
            region = out.array("cl_buffer_region", f"{buffer.name}_region", [f"{{{buffer.origin}, {buffer.size}}}"])
            arguments = (self.objects[buffer.parent], _ACCESS[buffer.access] or "CL_MEM_READ_WRITE")
            out.create(kind, memory, "clCreateSubBuffer", *arguments, "CL_BUFFER_CREATE_TYPE_REGION", region)
        else:
            array = self.pointer(buffer.name)
            out.create(kind, memory, "clCreateBuffer", "ctx", _flags(buffer), f"sizeof({array})", array)


def repeating(out: Writer, scalar: Scalar, hint: str, elements: tuple[int, ...], count: int, index: str = "i") -> str:
    """A C expression for element `index` of `count`, where `elements` repeat. Declares a table if it needs one."""
    if len(elements) == 1:
        return values.c_literal(scalar, elements[0])
    name = out.name(hint)
    out.table(f"static const cl_{scalar.name} {name}[]", [values.c_literal(scalar, bits) for bits in elements])
    return f"{name}[{index}]" if len(elements) >= count else f"{name}[{index} % {len(elements)}]"


def constant(out: Writer, type_name: str, hint: str, data: bytes) -> str:
    """A pointer to these bytes."""
    scalar = values.element_type(type_name, len(data))
    elements = scalar.unpack(data)
    scalar = values.exact_type(scalar, elements)
    return out.array(f"cl_{scalar.name}", hint, [values.c_literal(scalar, bits) for bits in elements])


def _is_svm(buffer: Buffer) -> bool:
    return buffer.on_host and buffer.memory != "host"


def _flags(buffer: Buffer) -> str:
    return " | ".join(filter(None, (_ACCESS[buffer.access], _PLACEMENT[buffer.memory])))
