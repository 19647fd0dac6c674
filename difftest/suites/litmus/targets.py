"""The built-in litmus tests, and those of users' files."""

from difftest.model.device import Device
from difftest.model.work import Request, Target
from difftest.suites.litmus import features, generate
lazy from difftest.suites.litmus.recipe import load_files  # the parser is slow to import, and every run comes here


def targets(device: Device, request: Request) -> list[Target]:
    if request.files:
        return [
            Target(
                one.origin.target, one.origin.target, skip=features.obstacle(one.test), spec=one.origin.text.encode()
            )
            for one in load_files(request.files)
        ]
    tests = generate.built_in_tests().values()
    kinds = {(each.ordering, each.placement): each for each in tests}
    lacking = {kind: device.lacks(each.requires(device)) for kind, each in kinds.items()}
    return [
        Target(
            f"litmus/{each.name}",
            group=f"litmus/{each.shape}+{each.placement}",
            cost=1 + generate.SHAPES.index(each.shape) + 4.5 * list(generate.PLACEMENTS).index(each.placement),
            skip=lacking[each.ordering, each.placement],
        )
        for each in tests
    ]
