from collections import Counter

import pytest

from difftest.campaign import settings
from difftest.campaign.planner import MAX_EMPTY_VISITS, Planner
from difftest.errors import UsageError
from difftest.model.work import Target
from difftest.store.records import Effort
from difftest.triage import known

TARGETS = {"s": [Target(f"s/{name}", name, cost) for name, cost in (("dear", 9), ("cheap", 1), ("middling", 5))]}


def visit(planner, count, promising="", tested=True):
    order = []
    while len(order) < count and (group := planner.next_group("s")):
        order.append(group.name.removeprefix("s:"))
        planner.finish(group, group.begin(), 1.0, float(order[-1] == promising), found=False, tested=tested)
    return order


def test_every_group_comes_once_cheapest_first_and_then_time_follows_promise():
    order = visit(Planner(TARGETS, {}, {}, exhaustive=False), 100, promising="dear")
    assert order[:3] == ["cheap", "middling", "dear"]
    counts = Counter(order)
    assert counts["dear"] > 2 * counts["cheap"] > 20


def test_what_an_earlier_night_missed_comes_first():
    efforts = {"s:cheap": Effort(1, 0, visited=1), "s:middling": Effort(1, 0, visited=2)}
    assert visit(Planner(TARGETS, efforts, {}, exhaustive=True), 9) == ["dear", "cheap", "middling"]


def test_an_exhaustive_run_finishes_one_group_before_it_goes_back_to_another():
    targets = {"s": [Target(f"s/{name}", name, visits=3) for name in "ab"]}
    assert "".join(visit(Planner(targets, {}, {}, exhaustive=True), 9)) == "abaabb"


def test_a_survey_does_not_count_as_a_visit():
    planner = Planner({"s": [Target(f"s/{at}", str(at), survey="all") for at in range(30)]}, {}, {}, exhaustive=False)
    planner.finish(survey := planner.next_survey(), survey.begin(), 1.0, 0.0, found=False, tested=True)
    visit(planner, 1)
    assert (planner.next_survey(), len(planner.unvisited_targets())) == (None, 29)


def test_groups_that_test_nothing_are_dropped():
    assert len(visit(Planner(TARGETS, {}, {}, exhaustive=False), 99, tested=False)) == 3 * MAX_EMPTY_VISITS


@pytest.mark.slow
def test_a_seed_repeats_the_jobs_and_without_one_notes_carry_over(toy):
    for seed in (["--seed", "0"], ["--seed", "0"], []):
        assert toy("run", *seed).returncode == 0
    first, second, third = (toy.jobs[start : start + 2] for start in (0, 2, 4))
    assert first == second
    assert len({job["seed"] for job in first + third}) == 4
    assert [job["jobs"] for job in first + third] == [0, 0, 1, 1]


@pytest.mark.parametrize(
    ("text", "seconds"), [("90s", 90), ("10m", 600), ("1h30m", 5400), (" 1.5 H", 5400), ("45", 45)]
)
def test_lengths_of_time(text, seconds):
    assert settings.duration(text) == seconds


@pytest.mark.parametrize("text", ["", "0s", "-5s", "5ms", "1h30", "nan", "1,5m"])
def test_what_is_no_length_of_time(text):
    with pytest.raises(UsageError):
        settings.duration(text)


def test_a_campaign_file_as_windows_saves_it(tmp_path):
    path = tmp_path / "nächte im labor.toml"
    text = 'time\t= "8h"\r\ndevices = [0, "GPU"]\r\nfiles = ["k.cl"]\r\n[[known]]\r\nid = "3FA9"\r\nnote = "é"\r\n'
    path.write_text(text, encoding="utf-8-sig", newline="")
    issue = known.KnownIssue(id="3FA9", note="é")
    expected = settings.Settings(seconds=28_800, devices=("0", "GPU"), files=(tmp_path / "k.cl",), known=(issue,))
    assert settings.load(path) == settings.Settings().over(expected.stored()) == expected


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("tiem = '8h'", "tiem"),
        ("[[known]]\nnote = 'all'", "needs an `id`"),
        ("[[known]]\nkind = 'crush'", r"known\[0\].kind"),
        ("time = ", "Invalid value"),
        ("only = " + "[" * 5000, "nested"),
    ],
    ids=lambda text: text[:12],
)
def test_a_mistake_in_a_campaign_file_is_named(tmp_path, text, cause):
    (tmp_path / "c.toml").write_text(text)
    with pytest.raises(UsageError, match=cause):
        settings.load(tmp_path / "c.toml")
