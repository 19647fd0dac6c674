"""Turns a capture's records into a list of kernels, and each launch into a Case."""

import hashlib
from collections import Counter, defaultdict
from typing import NamedTuple, get_args

import msgspec

from difftest.capture import records
from difftest.capture.folder import DamagedError, Folder, size_of
from difftest.capture.programs import LeftOutError, program_of
from difftest.model.case import Access, Buffer, Case, image_buffers
from difftest.model.commands import Addressing, Argument, BufferArg, Launch, LocalArg, SamplerArg, ValueArg
from difftest.model.data import Identifier
from difftest.model.image import DATA_TYPES, ORDERS, TYPES, Format, Image
from difftest.model.program import Program

_IMAGE_TYPES = {row.code: name for name, row in TYPES.items()}
_ORDERS, _DATA_TYPES = ({row.code: name for name, row in table.items()} for table in (ORDERS, DATA_TYPES))
_ADDRESSING: dict[int, Addressing] = dict(enumerate(get_args(Addressing), 0x1130))
_FILTER_LINEAR = 0x1141
_ACCESS: dict[int, Access] = {2: "write_only", 4: "read_only"}


class Kernel(NamedTuple):
    """One function of one program."""

    name: str  # with a hash of the program, if the capture has several functions of this name
    launches: tuple[str, ...]  # their files
    left_out: str  # why some or all are missing
    program: Program | None

    @property
    def program_hash(self) -> str:
        return _hash(self.program)

    @property
    def file(self) -> str:
        """That of its source, in sources/."""
        return f"{self.name.replace('/', '-')}.cl"


def kernels(folder: Folder) -> list[Kernel]:
    found: dict[tuple[str, Program | None], dict[str, str]] = defaultdict(dict)
    for file, launch in folder.launches().items():
        program, reason = None, records.LEFT_OUT.get(launch.left_out, launch.left_out)
        try:
            program = program_of(folder, launch.program)
            _check_memory(launch)
        except LeftOutError as error:
            reason = str(error)
        found[_function(folder, launch), program][file] = reason
    alike = Counter(function for function, _ in found)
    listed = (
        Kernel(
            f"{function}/{_hash(program)}" if alike[function] > 1 else function,
            tuple(file for file, reason in reasons.items() if not reason),
            next(filter(None, reasons.values()), ""),
            program,
        )
        for (function, program), reasons in found.items()
    )
    return sorted(listed, key=lambda kernel: kernel.name)


def case_of(folder: Folder, file: str) -> Case:
    """Its buffers are named by position, and SVM has become buffers. Raises `UsageError` if it is damaged."""
    launch = folder.launch(file)
    sizes = [one for one in (launch.global_size, launch.local_size, launch.offset) if one]
    if len(set(map(len, sizes))) > 1 or 0 in (*launch.global_size, *(launch.local_size or ())):
        raise DamagedError(folder.path / "launches" / file, "its sizes are not those of a launch")
    buffers: list[Buffer] = []
    names: dict[records.Memory, str] = {}
    arguments: list[Argument] = []
    for index, one in enumerate(launch.arguments):
        match one:
            case records.Value():
                arguments.append(ValueArg("uchar", folder.data(one.data)))
            case records.Local():
                arguments.append(LocalArg(one.size))
            case records.Sampler((normalized, addressing, filtering)):
                mode = _ADDRESSING.get(addressing, "none")
                arguments.append(
                    SamplerArg(bool(normalized), mode, "linear" if filtering == _FILTER_LINEAR else "nearest")
                )
            case records.Memory():
                if one not in names:
                    names[one] = f"arg{index}"
                    buffers += _buffers(names[one], one, folder.data(one.data))
                arguments.append(BufferArg(names[one]))
    offset = launch.offset if any(launch.offset or ()) else None
    command = Launch(_function(folder, launch), tuple(arguments), launch.global_size, launch.local_size, offset)
    program = program_of(folder, launch.program)
    return Case(program.source, tuple(buffers), (command,), options=program.options, route=program.route)


def _hash(program: Program | None) -> str:
    return hashlib.sha256(msgspec.msgpack.encode(program)).hexdigest()[:6]


def _function(folder: Folder, launch: records.Launch) -> str:
    try:
        return str(msgspec.convert(folder.text(launch.kernel), Identifier))
    except msgspec.ValidationError:
        raise DamagedError(folder.path / "data" / launch.kernel, "it is not a kernel's name") from None


def _check_memory(launch: records.Launch) -> None:
    memories = sorted(
        {one for one in launch.arguments if isinstance(one, records.Memory)}, key=lambda one: (one.root, one.origin)
    )
    if sum(size_of(one.data) for one in memories) > records.LAUNCH_BYTES:
        raise LeftOutError(records.LEFT_OUT["large"])
    for one, following in zip(memories, [*memories[1:], None], strict=False):
        _image(one)
        if following and one.root == following.root and one.origin + size_of(one.data) > following.origin:
            raise LeftOutError("two of its arguments are different views of the same memory")


def _image(memory: records.Memory) -> Image | None:
    if memory.type not in _IMAGE_TYPES:
        return None
    texel = Format(_ORDERS.get(memory.format[0], ""), _DATA_TYPES.get(memory.format[1], ""))
    image = Image(_IMAGE_TYPES[memory.type], texel, memory.shape)
    if not texel.is_valid or image.size != size_of(memory.data):
        raise LeftOutError("one of its images has a format that difftest does not know")
    return image


def _buffers(name: str, memory: records.Memory, data: bytes) -> list[Buffer]:
    if image := _image(memory):
        access = _ACCESS.get(memory.flags & 7, "read_write")
        return image_buffers(Buffer(name, image.format.scalar.name, len(data), data, access), image)
    return [Buffer(name, "uchar", len(data), data)]
