import signal

import pytest
from msgspec.structs import replace

from difftest.device.failures import from_death, upgraded, with_output
from difftest.device.process import WorkerDiedError
from difftest.model.case import Case
from difftest.model.finding import Failure


def cause(output, ending=signal.SIGABRT, phase="run"):
    return from_death(WorkerDiedError(-ending, output, phase, None)).cause


def stack(*frames):
    return "\nNative stack:\n" + "".join(f"{frame}[0x7f00deadbeef]\n" for frame in frames)


def test_faults_are_told_apart_by_their_stack_in_a_used_worker_and_a_fresh_one(worker, plant):
    plant("segfault")
    first, second, fine = (Case(f"kernel void {name}(void) {{}}", (), ()) for name in ("first", "second", "fine"))
    assert worker.run(fine).failure is None
    causes = [worker.run(case).failure.cause for case in (first, first, second)]
    assert causes == ["a fault in llvm::First::runOnFunction"] * 2 + ["a fault in pocl::Second::run"]


def test_a_rebuilt_driver_keeps_its_cause():
    pass_ = "(_ZN4pocl13WorkitemLoops13runOnFunctionERN4llvm8FunctionE+0x{})"
    old = stack("/usr/lib/libLLVM-15.so.1(_ZNK4llvm5Value7getNameEv+0x4)", "/usr/lib/libpocl.so.2" + pass_.format("1f"))
    new = stack("/opt/libLLVM.so.19(+0x99)", "/opt/libpocl.so.3" + pass_.format("2a0"))
    assert cause(old, signal.SIGSEGV) == cause(new, signal.SIGBUS) == "a fault in pocl::WorkitemLoops::runOnFunction"


def test_an_abort_is_known_by_its_last_words_with_or_without_a_stack():
    words = "Could not find a dominating alternative variable."
    assert cause(f"2 warnings generated.\n{words}\n") == cause(words + stack("libc.so.6(abort+0xd3)")) == words


@pytest.mark.parametrize(
    ("output", "ending"),
    [
        ("free(): invalid pointer\n", signal.SIGABRT),
        ("corrupted size vs. prev_size\n", signal.SIGABRT),
        ("Fatal glibc error: malloc assertion failure in sysmalloc: (old_top == initial_top (av))\n", signal.SIGABRT),
        ("1 warning generated.\n", signal.SIGABRT),
        (stack("/tmp/pocl/AB/k.so(_pocl_kernel_k_workgroup+0x31)"), signal.SIGSEGV),
    ],
)
def test_corrupted_memory_has_one_cause(output, ending):
    assert cause(output, ending) == "memory fault"


def test_a_function_that_is_missing_at_launch_names_the_crash_in_stored_findings_too():
    words = (
        "dlopen(\"/tmp/k.so\") failed with '/tmp/k.so: undefined symbol: _Z19_cl_get_image_widthPv'.\nnote: missing\n"
    )
    stored = Failure("crash", "the driver ends the process with SIGABRT", "note: missing", words)
    assert upgraded(stored).cause == cause(words) == "it has no definition of get_image_width"


def test_an_error_code_is_told_apart_by_the_reason_that_the_driver_prints():
    refusal = Failure("api-error", "", "clCreateKernel returns CL_INVALID_KERNEL_NAME")
    reasons = ("Undefined external function: llvm.fshl.i32", "Unsupported constant int size: 5 bytes")
    printed = [
        f"\nOCLGRIND FATAL ERROR (./src/core/common.cpp:364)\n{reason}\nWhen creating kernel 'k'" for reason in reasons
    ]
    rotation, sum_ = (with_output(refusal, text) for text in printed)
    assert not rotation.same_way(sum_)
    assert upgraded(replace(refusal, output=printed[0])) == upgraded(rotation) == rotation
    assert with_output(refusal, "a warning").same_way(refusal)
