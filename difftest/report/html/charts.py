"""The geometry of the report's plots. The templates draw it as SVG, with y growing downwards."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from difftest.model.work import INFINITE_ULP, Accuracy

PLOT_WIDTH, PLOT_HEIGHT = 256, 64
TREND_WIDTH, TREND_HEIGHT = 520, 110
_MAX_COLUMNS = 128
_CLIP = 4  # errors beyond this many times the bound are cut off, so that the bound stays visible
_WIDEST_BAR = 28
_LABEL_WIDTH = 52  # of a date


class ErrorPlot(NamedTuple):
    within: str  # the SVG path of the bars that keep to the bound
    beyond: str
    bound_y: float | None
    top: float  # in ULP
    low: int  # exponents
    high: int


class Bar(NamedTuple):
    x: float
    y: float
    width: float
    height: float
    series: str
    value: float
    key: int


class Stacks(NamedTuple):
    bars: list[Bar]
    labels: list[tuple[float, int]]  # x, and the key there
    top: float


def has_bound(accuracy: Accuracy) -> bool:
    return 0 < accuracy.bound_ulp < INFINITE_ULP


def error_plot(accuracy: Accuracy) -> ErrorPlot | None:
    if not accuracy.by_exponent:
        return None
    low, high = min(accuracy.by_exponent), max(accuracy.by_exponent)
    # A suite may measure several binades together, under the exponent of the first.
    grain = math.gcd(*(exponent - low for exponent in accuracy.by_exponent)) or 1
    step = grain * math.ceil((high - low + grain) / grain / _MAX_COLUMNS)
    columns: dict[int, float] = defaultdict(float)
    for exponent, error in accuracy.by_exponent.items():
        columns[(exponent - low) // step] = max(columns[(exponent - low) // step], error)
    worst, bound = max(columns.values()), accuracy.bound_ulp
    top = max(bound, min(worst, _CLIP * bound)) if has_bound(accuracy) else worst or 1
    width = PLOT_WIDTH / ((high - low) // step + 1)
    paths = {"within": "", "beyond": ""}
    for column, error in sorted(columns.items()):
        height = max(min(error / top, 1) * PLOT_HEIGHT, 0.5)
        bar = f"M{column * width:.1f} {PLOT_HEIGHT}v-{height:.1f}h{width:.2f}v{height:.1f}z"
        paths["beyond" if error > bound else "within"] += bar
    bound_y = round(PLOT_HEIGHT * (1 - bound / top), 1) if has_bound(accuracy) else None
    return ErrorPlot(paths["within"], paths["beyond"], bound_y, top, low, high + grain)


def stacks(columns: Mapping[int, Sequence[tuple[str, float]]]) -> Stacks:
    """A stacked bar for each key, of the series' values from the bottom up."""
    top = max((sum(value for _, value in parts) for parts in columns.values()), default=0) or 1
    pitch = min(TREND_WIDTH / max(len(columns), 1), 1.5 * _WIDEST_BAR)
    width, bars = round(pitch * 0.72, 1), []
    for place, (key, parts) in enumerate(columns.items()):
        y = float(TREND_HEIGHT)
        for series, value in parts:
            if value:
                height = value / top * TREND_HEIGHT
                y -= height
                bars.append(Bar(round(place * pitch, 1), round(y, 1), width, round(height, 1), series, value, key))
    labels = [(round(place * pitch + width / 2, 1), key) for place, key in enumerate(columns)]
    return Stacks(bars, labels[:: -math.ceil(_LABEL_WIDTH / pitch)], top)


def log_share(count: int, most: int) -> float:
    """A histogram's bar, in percent. The scale is logarithmic, since the outcomes that matter are the rare ones."""
    return round(100 * math.log1p(count) / math.log1p(most), 1) if most else 0
