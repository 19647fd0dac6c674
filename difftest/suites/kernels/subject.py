"""All that a job needs to know about a kernel, as data."""

import msgspec

from difftest.model.data import Record
from difftest.model.device import Device
from difftest.model.program import FROM_SOURCE, Program, Route
from difftest.reference.includes import File
from difftest.suites.kernels.emit import KernelProgram
from difftest.suites.kernels.read.config import Config
from difftest.suites.kernels.read.piglit import Section


class Recorded(Record, frozen=True):
    """A kernel of a capture. Its data may be large, and stays in the folder."""

    folder: str
    launches: tuple[str, ...]
    program_hash: str  # so that findings are retired when the application's source changes


class Subject(Record, frozen=True):
    name: str  # the operation of its findings
    file: str
    program: KernelProgram
    config: Config = Config()
    config_file: str = ""
    twin: File | None = None
    against: Device | None = None
    trusted: bool = False  # it is from the corpus, whose tests show that kernel and twin agree
    section: Section | None = None  # a launch to run as written, instead of fuzzing
    route: Route = FROM_SOURCE
    recorded: Recorded | None = None

    @property
    def whole_program(self) -> Program:
        return Program(self.program.source, self.program.options, self.route)

    def encode(self) -> bytes:
        return msgspec.msgpack.encode(self)

    @classmethod
    def decode(cls, data: bytes) -> Subject:
        return msgspec.msgpack.decode(data, type=cls)
