"""The targets of the corpus, and of users' files."""

import re
import shlex
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

import msgspec

from difftest import paths
from difftest.errors import UsageError
from difftest.model.device import Device
from difftest.model.work import Request, Target
from difftest.reference import clang, includes
from difftest.reference.ctext import marked
from difftest.reference.includes import File
from difftest.spec.images import NEEDS_OF_IMAGES
from difftest.suites.kernels.captured import targets as captured
from difftest.suites.kernels.emit import KernelProgram
from difftest.suites.kernels.read import config, kernel, piglit
from difftest.suites.kernels.read.config import Config, ConfigError
from difftest.suites.kernels.subject import Subject
lazy from difftest.suites.kernels.setup import DeviceLimitError, SkipError, setup_for
lazy from difftest.suites.kernels.twin import match

# A kernel that is valid only with one of these is not wrong, but needs another device.
_OPTIONAL = (
    ("cl_khr_fp64", "__opencl_c_fp64"),
    ("cl_khr_fp16",),
    ("cl_khr_int64_base_atomics", "cl_khr_int64_extended_atomics"),
)


def targets(device: Device, request: Request) -> list[Target]:
    return _from_files(request.files, device, request) if request.files else _corpus(device, request)


def _corpus(device: Device, request: Request) -> list[Target]:
    """Reads no more than the text, because every run asks for these."""
    found = []
    for path in sorted((paths.shipped("corpus") / "kernels").glob("*.cl")):
        settings, config_file = _settings(path)
        text, twin = includes.read(path).text, paths.shipped("ref_c") / f"{path.stem}.c"
        name = settings.kernel or re.findall(r"\bkernel\s+void\s+(\w+)", text)[-1]
        program = KernelProgram(text, settings.options, name, settings.requires)
        reference = File(twin.name, includes.read(twin).text) if twin.is_file() and not request.against else None
        subject = Subject(
            path.stem, path.name, program, settings, config_file, reference, request.against, trusted=True
        )
        found.append(_target(subject.name, subject, device.lacks(settings.requires)))
    return found


def _from_files(chosen: Sequence[Path], device: Device, request: Request) -> list[Target]:
    unique = list({path.resolve(): path for path in chosen}.values())
    if request.reference and (len(unique) > 1 or request.against):
        raise UsageError("--ref is the reference of one kernel file, and cannot be used with --against")
    stems = Counter(path.stem for path in unique)
    names = _distinct(
        [path.stem if stems[path.stem] == 1 else f"{path.resolve().parent.name}/{path.stem}" for path in unique]
    )
    found: list[Target] = []
    for path, name in zip(unique, names, strict=True):
        if path.is_dir():
            found += captured.targets(path, name or path.resolve().name, request)
            continue
        for title, options in (_settings(path)[0].option_sets or {"": ""}).items():
            found += _of_file(path, f"{name}/{title}" if title else name, options, device, request)
    return found


def _of_file(path: Path, name: str, further_options: str, device: Device, request: Request) -> Iterator[Target]:
    file = includes.read(path)
    settings, config_file = _settings(path)
    test = piglit.parse(file)
    own = test.config if test else {}
    config.check_options(own.get("build_options", ""), file.name, "build_options")
    options = " ".join(filter(None, (own.get("build_options"), settings.options, further_options, request.options)))
    folders = [base / flag[2:] for flag in clang.definitions(options, ("-I",)) for base in (path.parent, Path())]
    if named := own.get("program_source_file", "").strip('"'):
        file = includes.read(path.parent / named)
    text = includes.pasted(test.source if test and not named else file.text, Path(file.name), folders)
    requires = (*settings.requires, *own.get("require_device_extensions", "").split())
    options = includes.without_folders(options)
    program = KernelProgram(text, _with_language(options, test, device), own.get("kernel_name", ""), requires)
    subject = Subject(name, file.name, program, settings, config_file, None, request.against)
    skip = device.lacks(requires) or (_unmet(test, device, file.name) if test else "")
    if request.against and (lacking := request.against.lacks(requires)):
        skip = skip or lacking.replace("the device", request.against.label)
    if not skip and not (test and test.sections[0].should_fail and not test.sections[0].kernel):
        skip = _validated(subject, device)
    twin_path = None if request.against else request.reference or match.file_for(path)
    if test:
        for section, title in zip(test.sections, _distinct([one.name for one in test.sections]), strict=True):
            launch = program._replace(kernel=section.kernel)
            written = msgspec.structs.replace(subject, program=launch, section=section, against=None)
            why = section.skip or skip
            unsupported = bool(section.skip)
            yield Target(
                f"kernels/{name}/{title}", name, skip=why, unsupported=unsupported, visits=1, spec=written.encode()
            )
        if not (twin_path or request.against or path.with_suffix(".toml").is_file()):
            return
    if skip:
        yield _target(name, subject, skip)
        return
    if twin_path and twin_path.resolve() != path.resolve():
        twin = includes.read(twin_path)
        subject = msgspec.structs.replace(subject, twin=File(twin.name, includes.pasted(twin.text, twin_path, folders)))
    yield from _kernels(subject, device)


def _kernels(subject: Subject, device: Device) -> Iterator[Target]:
    program, settings = subject.program, subject.config
    unit = kernel.read_unit(program.source, subject.file, program.options, device.capabilities)
    functions = kernel.kernel_functions(unit)
    if not functions:
        raise UsageError(f"{subject.file} defines no kernel")
    if settings.kernel and settings.kernel not in functions:
        raise ConfigError(subject.config_file, "kernel", f"the kernels are {', '.join(functions)}")
    names = [settings.kernel] if settings.kernel else list(functions)
    for name in settings.kernels.keys() - functions.keys():
        raise ConfigError(subject.config_file, f"kernels.{name}", f"the kernels are {', '.join(functions)}")
    tables = [("", settings, names), *((f"kernels.{name}.", own, [name]) for name, own in settings.kernels.items())]
    for prefix, table, users in tables:
        known = dict.fromkeys(declared.name for name in users for declared in functions[name].parameters)
        for argument in table.args.keys() - known:
            key = f"{prefix}args.{argument}"
            raise ConfigError(subject.config_file, key, f"no such argument; they are {', '.join(known)}")
    twinless = []
    for name in names:
        title = subject.name if len(functions) == 1 else f"{subject.name}/{name}"
        own, skip = settings.of_kernel(name), ""
        one = msgspec.structs.replace(subject, name=title, program=program._replace(kernel=name), config=own)
        try:
            setup_for(one.encode(), device)
        except SkipError as reason:
            yield msgspec.structs.replace(
                _target(title, one, str(reason)), unsupported=not isinstance(reason, DeviceLimitError)
            )
            continue
        except match.NoTwinError as error:
            twinless.append(error)
            skip = str(error)
        yield _target(title, one, skip)
    if len(twinless) == len(names):
        raise twinless[0]


def _target(name: str, subject: Subject, skip: str) -> Target:
    return Target(f"kernels/{name}", f"fuzz {name}", skip=skip, spec=subject.encode(), listed=not subject.trusted)


def _settings(path: Path) -> tuple[Config, str]:
    toml = path.with_suffix(".toml")
    return config.parse(includes.read(toml).text, str(toml)) if toml.is_file() else Config(), str(toml)


def _distinct(names: Sequence[str]) -> list[str]:
    """Numbers each repeat of a name."""
    seen, numbered = Counter[str](), []
    for name in names:
        seen[name] += 1
        numbered.append(name if seen[name] == 1 else f"{name} ({seen[name]})")
    return numbered


def _validated(subject: Subject, device: Device) -> str:
    """Why a valid program cannot run on this device. An invalid one raises `UsageError`."""
    text, options = marked(subject.program.source, subject.file), subject.program.options
    for standard in re.findall(r"-cl-std=CL(\d\.\d)\b", options)[-1:]:
        if lacking := device.lacks([f"opencl-c-{standard}"]):
            return lacking
    message = clang.rejects(text, options, device.capabilities)
    for names in _OPTIONAL if message else ():
        if device.lacks(names[:1]) and not clang.rejects(text, options, device.capabilities | set(names)):
            return device.lacks(names[:1])
    if message:
        raise UsageError(f"{subject.file} is not valid OpenCL C for {device.label}:\n{message}{_advice(message)}")
    return ""


def _advice(message: str) -> str:
    """Many kernels are complete only with the options that their application builds them with."""
    names = dict.fromkeys(
        re.findall(r"(?:undeclared identifier|unknown type name|undeclared function) '(\w+)'", message)
    )
    if header := re.search(r"'(.*)' file not found", message):
        return f"\nGive the folder that has {header[1]} with -I DIR."
    macros = [name for name in names if name.isupper()] or list(names)[:1]
    options = " ".join(f"-D {name}=VALUE" for name in macros)
    return f"\nIf the application defines macros, give them: {options}" if macros else ""


def _languages(test: piglit.PiglitFile, device: Device) -> list[int]:
    """The versions, as piglit writes them, that both the device and the test accept."""
    offered = (int(name[-3] + name[-1]) for name in device.capabilities if name.startswith("opencl-c-"))
    return [version for version in offered if version in test.languages]


def _with_language(options: str, test: piglit.PiglitFile | None, device: Device) -> str:
    """Piglit builds for the latest language that it may."""
    latest = max(_languages(test, device), default=10) if test and test.config else 10
    if latest == 10 or any(word.startswith("-cl-std=") for word in shlex.split(options)):
        return options
    return f"{options} -cl-std=CL{latest // 10}.{latest % 10}".strip()


def _unmet(test: piglit.PiglitFile, device: Device, file: str) -> str:
    own = test.config
    if own.get("need_image_support") in ("true", "1") and (lacking := device.lacks(NEEDS_OF_IMAGES)):
        return lacking
    for key, text in (("platform_regex", device.platform), ("device_regex", device.name)):
        try:
            if not re.search(own.get(key, ""), text):
                return f"it is only for a {key.split('_')[0]} that matches {own[key]}"
        except re.error as error:
            raise ConfigError(file, key, str(error)) from None
    if not _languages(test, device):
        return "the device lacks the version of OpenCL C that it asks for"
    return device.lacks(own.get("require_platform_extensions", "").split())
