"""`v.xyz.hi = b` assigns one lane, and leaves open what becomes of the other."""

from msgspec.structs import replace

from difftest.suites.movement.emit.cases import case_of
from difftest.suites.movement.recipe import EVERYTHING, Geometry, Recipe


def test_the_undefined_lane_may_go_to_the_one_that_was_not_selected(worker):
    recipe = Recipe("swizzle_of_3_lanes", "float4", "write", "loaded", "", True, Geometry((4,), (4,)), 0)
    case = case_of([replace(recipe, plain=frozenset({EVERYTHING}))], worker.device)
    assert "v.xyz.hi = b[i]" in case.source
    # Compilers crash on the real thing, so these stand for what one might make of it.
    readings = {"v.z = b[i].x": True, "v.zw = b[i]": True, "v.zy = b[i]": False, "v.wz = b[i]": False}
    sources = {text: case.source.replace("v.xyz.hi = b[i]", text) for text in readings}
    assert {text: not worker.run(replace(case, source=source)).hits for text, source in sources.items()} == readings
