"""The OpenCL calls that build each program, as `device.worker.programs` makes them."""

from difftest.export import text
from difftest.export.exported_finding import ExportedFinding
from difftest.export.host.calls import PROGRAM
from difftest.export.host.trial import BUILD_SECONDS, Kernels
from difftest.export.host.writer import Writer
from difftest.model.program import Program, Unit
from difftest.model.types import UINT


class Builds:
    """Make it while the writer holds no statement."""

    def __init__(self, out: Writer, exported: ExportedFinding) -> None:
        self.out, self.programs, self.kind = out, exported.case.all_programs, exported.failure.kind
        self.repeats = exported.case.trials - 1 if self.programs and exported.failure.phase == "build" else 0
        self.reuses = {program.route.reuse for program in self.programs.values()} - {""}
        self.has_calls = bool(exported.case.calls)
        self.texts: dict[str, str] = {}  # by the name of their constants
        self.functions: dict[str, str] = {}  # by name, the body of each that returns a built program
        self._names: dict[int, str] = {}
        for number, program in self.programs.items() if self.repeats or self.reuses else ():
            out.add(f"return {self._write_program(program)};")
            self._names[number] = out.name(f"build{number or ''}")
            self.functions[self._names[number]] = out.take()

    def write_repeats(self) -> None:
        if not self.repeats:
            return
        self.out.comment("The failure takes many builds.")
        with self.out.block(f"for (int n = 0; n < {self.repeats}; n++)"):
            for name in self._names.values():
                self.out.call("clReleaseProgram", f"{name}()")
            if self.kind in self.out.timed_kinds:
                self.out.add(f"alarm({BUILD_SECONDS});")

    def write_all(self, kernels: Kernels, *, two_processes: bool, declare: bool = False) -> None:
        """Builds the programs and makes the kernels. With `two_processes`, `first` says which of them this is."""
        out = self.out
        if "binary" in self.reuses:
            out.need("binary")
        if self.reuses and two_processes:
            out.need("folder")
            out.need("two_processes")
            with out.block("if (first)"):
                self._write_first_builds()
                out.add("_exit(FIRST_DONE);")
        elif self.reuses:
            out.comment("The failure was seen with the next lines run in a process of their own.")
            self._write_first_builds()
        for number, program in self.programs.items():
            if number not in self._names:
                variable = self._write_program(program)
            elif program.route.reuse == "binary":
                out.create("cl_program ", variable := out.name("loaded"), "load_binary", "ctx")
                self._write_build(variable, program.options)
            else:
                variable = out.name("built")
                out.add(f"cl_program {variable} __attribute__((unused)) = {self._names[number]}();")
            if self.has_calls:
                out.declare(f"static cl_program {PROGRAM};", file_scope=True)
                out.add(f"{PROGRAM} = {variable};")
            for (owner, name), kernel in kernels.items():
                if owner == number:
                    out.create("cl_kernel " * declare, kernel, "clCreateKernel", variable, text.c_string(name))

    def _write_first_builds(self) -> None:
        for number, program in self.programs.items():
            if program.route.reuse == "binary":
                self.out.call("save_binary", f"{self._names[number]}()")
            elif program.route.reuse:
                self.out.add(f"{self._names[number]}();")

    def _write_program(self, program: Program) -> str:
        """Returns the variable that holds it."""
        out, route = self.out, program.route
        if route.files:
            out.need("folder")
            out.need("files")
            out.call("enter_folder")
            for file in route.files:
                out.call("put_file", text.c_string(file.name), self._constant("file", file.text))
        if route.is_linked:
            variable = self._write_linked(program)
        else:
            variable = self._write_module(program) if route.spirv else self._write_source("source", program.source)
            self._write_build(variable, program.options)
        if route.files:
            out.call("leave_folder")
        return variable

    def _write_build(self, variable: str, options: str) -> None:
        self.out.build(variable, "clBuildProgram", 1, "&device", text.c_string(options), "NULL", "NULL")

    def _constant(self, hint: str, contents: str) -> str:
        name = self.out.name(hint)
        self.texts[name] = contents
        return name

    def _write_source(self, hint: str, source: str) -> str:
        constant = self._constant(hint, source)
        variable = self.out.name(f"{constant}_program")
        self.out.create("cl_program ", variable, "clCreateProgramWithSource", "ctx", 1, f"&{constant}", "NULL")
        return variable

    def _write_module(self, program: Program) -> str:
        out, module, variable = self.out, self.out.name("module"), self.out.name("module_program")
        out.need("spirv")
        out.add(text.c_comment(["SPIR-V of this source:"]))
        out.add("\n".join(f"// {text.c_string(line)}" for line in text.source_lines(program.source)))
        out.table(f"static const cl_uint {module}[]", [f"{word:#x}" for word in UINT.unpack(program.route.spirv)])
        out.create("cl_program ", variable, "clCreateProgramWithIL", "ctx", module, f"sizeof({module})")
        for constant in program.route.constants:
            value = out.array("cl_uchar", "constant", [f"{byte:#04x}" for byte in constant.data])
            out.call("clSetProgramSpecializationConstant", variable, constant.id, len(constant.data), value)
        return variable

    def _write_linked(self, program: Program) -> str:
        out, headers = self.out, program.route.headers
        included: tuple[object, ...] = (0, "NULL", "NULL")
        if headers:
            handles = out.array("cl_program", "headers", [self._write_source("header", one.text) for one in headers])
            names = out.name("header_names")
            out.table(f"const char *{names}[]", [text.c_string(one.name) for one in headers])
            included = (len(headers), handles, names)

        def compiled(unit: Unit) -> str:
            variable = self._write_source("source", unit.source)
            options = text.c_string(unit.options)
            out.build(variable, "clCompileProgram", 1, "&device", options, *included, "NULL", "NULL")
            return variable

        objects = [compiled(unit) for unit in program.units if not unit.in_library]
        if members := [compiled(unit) for unit in program.units if unit.in_library]:
            objects.append(self._write_link("library", members, "-create-library"))
        return self._write_link("linked", objects, program.route.link_options)

    def _write_link(self, hint: str, objects: list[str], options: str) -> str:
        variable, inputs = self.out.name(hint), (len(objects), self.out.array("cl_program", "objects", objects))
        self.out.build(variable, "clLinkProgram", "ctx", 1, "&device", text.c_string(options), *inputs, "NULL", "NULL")
        return variable
