"""The Hypothesis strategy for regions."""

from hypothesis import strategies as st

from difftest.inputs.edges import all_edges, core_edges
from difftest.inputs.regions import Region, binades
from difftest.model.types import Scalar


def regions(scalar: Scalar) -> st.SearchStrategy[Region]:
    top = scalar.sign_bit - 1 if scalar.is_float else scalar.high
    least, most = (scalar.min_exponent - 1, scalar.max_exponent) if scalar.is_float else (0, scalar.bits)
    ranges = st.builds(
        lambda first, count: binades(scalar, first, first + count),
        st.integers(least, most) | st.integers(-12, 12),
        st.sampled_from((1, 2, 8, 32)),
    )
    anchors = st.sampled_from(core_edges(scalar).tolist()) | st.sampled_from(all_edges(scalar).tolist())
    if scalar.is_float:
        anchors |= st.floats(width=scalar.bits).map(scalar.encode)  # type: ignore[arg-type]
    neighbours = st.builds(
        lambda anchor, reach: (max((anchor & top) - (1 << reach), 0), min((anchor & top) + (1 << reach), top)),
        anchors | st.integers(0, top),
        st.integers(2, (scalar.precision or scalar.bits) - 1),
    )
    return st.builds(
        lambda span, sign, shape: Region(span[0], span[1], sign, shape),
        ranges | neighbours,
        st.sampled_from(("any", "positive", "negative")),
        st.sampled_from(("dense", "dense", "short", "runs")),
    )
