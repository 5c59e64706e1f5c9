#!/usr/bin/python3
"""Holds the tuning methods' picks against the best, and rewrites the tables of docs/acta.md and docs/openmp.md."""

import argparse
from statistics import geometric_mean

import cases
import page
import simulate
import studies
from simulate import Result

STREAMS = ("elementwise_light", "elementwise_heavy", "sum_vectors", "dot_product")
LOOPS = ("triad", "stencil", "chebyshev", "mandelbrot")
CHOICES = {"untuned": "Untuned", "rule_of_thumb": "Rule of thumb", "published": "Published", "pipeline": "Pipeline"}


def excess(ratio: float, digits: int = 1) -> str:
    return f"{100 * ratio - 100:.{digits}f}%"


def acta_simulated(options: argparse.Namespace) -> str:
    rows = studies.run(studies.ready("acta"), options).tables["acta"]
    ratios = {(row["workload"], row["choice"]): 1 + row["gap_percent"] / 100 for row in rows}

    def line(title: str, names: tuple[str, ...]) -> list[str]:
        return [title, *(excess(geometric_mean(ratios[name, choice] for name in names)) for choice in CHOICES)]

    lines = [line(name, (name,)) for name in dict.fromkeys(row["workload"] for row in rows)]
    lines.insert(len(STREAMS), line("**geometric mean of those**", STREAMS))
    return page.table(["Kernel", *CHOICES.values()], lines)


def acta_measured(gpu: str, model: str, options: argparse.Namespace) -> list[str]:
    # Only the picks are wanted, so each run is cut short.
    settings = ["search.method=acta", f"search.model={model}", f"gpu={gpu}", "max_cycles=1"]
    points, ratios, cells = studies.run(studies.ready("acta"), options, settings, status=1).points, [], []
    for name in STREAMS:
        tile, slots = (studies.pick(points, {"workload": name})[f"params.{key}"] for key in ("tile", "slots"))
        times = {(case["params"]["tile"], case["params"]["slots"]): case[gpu]["time_ns"]
                 for case in cases.load(f"^tma/{name}_t", gpu)}
        ratios.append(times[tile, slots] / min(times.values()))
        cells.append(f"{excess(ratios[-1])} ({tile}/{slots})")
    return [gpu, model, *cells, excess(geometric_mean(ratios), 2)]


def acta(options: argparse.Namespace) -> dict[str, str]:
    measured = [acta_measured(gpu, model, options) for gpu in ("h100", "h200") for model in ("pipeline", "published")]
    return {"simulated": acta_simulated(options),
            "measured": page.table(["GPU", "Model", *STREAMS, "Geometric mean"], measured)}


def measured_edp(result: Result) -> float:
    steady = result.measured["steady"]
    return float(steady["power_w"] * steady["time_ns"] ** 2)


def shape(result: Result) -> str:
    return f"{result.case['params']['teams']} x {result.case['params']['threads']}"


def openmp(options: argparse.Namespace) -> dict[str, str]:
    lines = []
    for name in LOOPS:
        results = list(simulate.run_all(cases.load(f"^openmp/{name}_", "h100"), "h100", options))
        picked, best = min(results, key=lambda result: float(result.row["edp"])), min(results, key=measured_edp)
        lines.append([name, shape(picked), shape(best), excess(measured_edp(picked) / measured_edp(best))])
    return {"picks": page.table(["Loop", "Picked", "Best measured", "EDP of the pick over the best"], lines)}


if __name__ == "__main__":
    studies.rewrite(__doc__, {"acta": ("acta.md", acta), "openmp": ("openmp.md", openmp)})
