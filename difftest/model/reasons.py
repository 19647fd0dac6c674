"""Why a run can be inconclusive. Known-issue files and scripts use these names."""

from typing import Literal

from difftest.errors import MemoryLimitError

Reason = Literal[
    "not-reproduced",
    "unconfirmed",
    "unfinished",
    "out-of-memory",
    "self-test",
    "device-lost",
    "interrupted",
    "incomplete",
    "not-tested",
    "error",
]

ADVICE: dict[Reason, str] = {
    "not-reproduced": "Run the target for longer, with --only, to meet the failure again.",
    "unconfirmed": "The suspect is stored. Run again with this database, or with a longer --time.",
    "unfinished": "The driver may hang here. Run the target alone, with --only and a longer --time.",
    "out-of-memory": "Free some memory or lower --jobs. If it recurs, the driver needs too much for this target.",
    "self-test": "See `difftest selftest`, or choose other devices with -d.",
    "device-lost": "See `difftest devices` on that machine, or choose other devices with -d.",
    "interrupted": "`difftest run --resume` continues it.",
    "incomplete": "`difftest run --resume` tries the remaining inputs.",
    "not-tested": "Mend what the problems and skips say, or give it a longer --time.",
    "error": "This is a fault of the machine or of difftest. Mend it and run again.",
}
# A resumed run works these out anew.
AT_THE_END: tuple[Reason, ...] = ("unconfirmed", "self-test", "device-lost", "interrupted", "incomplete", "not-tested")


def reason_for(error: Exception) -> Reason:
    return "out-of-memory" if isinstance(error, MemoryLimitError) else "error"
