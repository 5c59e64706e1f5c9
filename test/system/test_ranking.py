"""Best points, ties, the Pareto front, gains and the axes' shares, against NumPy."""

import numpy as np
import pytest
from echo import spin
from simulator import config

TINY = {"preset": "h100", "sm_count": 1, "l2_bytes": "256 KiB", "l2_slices": 2}
PLANE = {"params": {"x": {"from": 1, "to": 9}, "y": {"from": 1, "to": 7}}}


def ranked(sim, objectives, **settings):
    text = config(spin(1), gpu=TINY, params={"x": 0, "y": 0}, sweep=PLANE, objectives=objectives, **settings)
    points = sim.simulate(text)
    return points, points["params.x"], points["params.y"]


@pytest.mark.parametrize("count", [1, 2, 3])
def test_the_front_holds_exactly_the_points_that_nothing_beats(sim, count):
    goals = ["(7 * x + 3 * y) % 11", {"maximise": "(x * y) % 13"}, "(x + 5 * y) % 6"]
    points, x, y = ranked(sim, goals[:count], limits=["x != 4"])
    costs = np.array([(7 * x + 3 * y) % 11, -(x * y % 13), (x + 5 * y) % 6])[:count].T
    beaten = [((costs[x != 4] <= cost).all(1) & (costs[x != 4] < cost).any(1)).any() for cost in costs]
    assert points["on_pareto_front"].tolist() == (~np.array(beaten) & (x != 4)).tolist()


def test_ties_gains_and_shares(sim):
    goals = [{"name": "cost", "minimise": "x * x * (20 + y)"}, {"name": "worth", "maximise": "y"}]
    _, x, y = ranked(sim, goals, search={"tie_percent": 10})
    cost, best, ties, axes = x * x * (20 + y), sim.table("best"), sim.table("ties"), sim.table("axes")
    assert best["value"].tolist() == [21, 7] and best["tied_points"].tolist() == [3, 9]
    assert cost[ties["point"][:3]].tolist() == [21, 22, 23]
    np.testing.assert_allclose(ties["gap_percent"][:3], [0, 100 / 21, 200 / 21])
    np.testing.assert_allclose(best["gain"], [np.median(cost) / 21, 7 / 4])
    assert best["main_axis"].tolist() == ["params.x", "params.y"] and set(best["gain_over"]) == {"median"}
    share = 100 * np.var(np.log(x * x)) / np.var(np.log(cost))
    np.testing.assert_allclose(axes["share_percent"], [share, 0, 100 - share, 100], atol=1e-9)


def test_the_cheapest_point_near_the_fastest_of_each_workload(sim):
    workloads = spin(300, name="short"), spin(3000, name="long")
    text = config(*workloads, gpu=TINY, sweep={"gpu": {"clock_mhz": {"from": 900, "to": 1980, "step": 120}}},
                  baseline={"gpu": {"clock_mhz": 1980}}, objectives=["power_w"],
                  limits=["time_ns <= 1.2 * least.time_ns"])
    points = sim.simulate(text)
    times, power, best = points["time_ns"].reshape(2, -1), points["power_w"].reshape(2, -1), sim.table("best")
    near = times <= 1.2 * times.min(1, keepdims=True)
    assert points["within_limits"].tolist() == near.ravel().tolist() and near.any(1).all() and not near.all()
    assert best["value"].tolist() == np.where(near, power, np.inf).min(1).tolist()
    np.testing.assert_allclose(best["gain"], power[:, -1] / best["value"])
    assert set(best["gain_over"]) == {"baseline"}


@pytest.mark.parametrize("more", [{}, {"baseline": {"warp_policy": "lrr"}}])
def test_no_axis_is_credited_for_what_changes_with_it(sim, more):
    variants = [{"params": {"x": x, "y": y}} for x, y in ((1, 1), (1, 2), (2, 3))]
    sim.simulate(config(spin(1), gpu=TINY, params={"x": 0, "y": 0}, sweep={"variants": variants}, objectives=["x"],
                        **more))
    assert sim.table("best")["main_axis"].tolist() == ["variants"]


def test_the_summary_marks_a_point_above_the_power_limit(sim):
    text = config(spin(1), gpu=TINY, sweep={"gpu": {"power_limit_w": [1, 1000]}})
    assert sim.simulate(text)["over_power_limit"].tolist() == [1, 0] and "\n* Above" in sim.runs[-1].out
    sim.simulate(text, "--set", "limits=!over_power_limit")
    assert sim.table("best")["point"].tolist() == [1, 1] and "*" not in sim.runs[-1].out


def test_a_formula_that_cannot_be_judged_is_refused(sim):
    assert "no column `least.tim_ns`" in sim.refusal(config(spin(1), limits=["time_ns < least.tim_ns"]))
    assert "follows from the objectives" in sim.refusal(config(spin(1), limits=["on_pareto_front"]))


@pytest.mark.parametrize("settings, advice", [
    ({"objectives": [{"maximise": "time"}]}, "no column `time`; did you mean `time_ns`?"),
    ({"limits": ["time_ns < 2 * least.time"]}, "no column `least.time`; did you mean `time_ns`?"),
    ({"objectives": ["energi"]}, "did you mean `energy`?"),
    ({"objectives": ["speedup"]}, "without a `baseline`"),
    ({"limits": ["!is_baseline"]}, "without a `baseline`"),
    ({"limits": ["search_step < 9"]}, "only in a random search"),
])
def test_a_name_that_would_have_no_value_is_refused_with_advice(sim, settings, advice):
    assert advice in sim.refusal(config(spin(1), **settings))


def test_the_summary_says_why_a_workload_has_no_best_point(sim):
    workloads = spin(1, name="short"), spin(30000, name="long")
    sim.simulate(config(*workloads, gpu=TINY, objectives=["time", "1 / bank_conflicts"], limits=["time_ns < 20000"]))
    assert sim.table("best")["workload"].tolist() == ["short"]
    assert [line for line in sim.runs[-1].out.splitlines() if line.startswith("No point")] == [
        "No point of short is best in `1 / bank_conflicts`: that gives no finite number for any within the limits.",
        "No point of long is best: none keeps the limits."]
