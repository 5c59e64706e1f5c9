#!/usr/bin/python3
"""Fits timing keys of a preset to measured cases, and prints the lines for the preset.

Each round moves every key by its step, one at a time, to see how each error answers. A linear program then finds the
move of all keys together that leaves the least mean error.
"""

import argparse
import re

import cases
import numpy as np
import scores
import simulate
from numpy.typing import NDArray
from scipy.optimize import linprog

Vector = NDArray[np.float64]
COUNTER_WEIGHT = 0.3
MOST_STEPS = 2  # of a key in one round, since errors are linear only nearby
LEAST_GAIN = 0.03  # percentage points for a step; a key that gains less stays where it is


def weighted_errors(chosen: list[cases.Case], values: dict[str, float], options: argparse.Namespace) -> Vector:
    """Their magnitudes sum to the mean error in time, plus a part of that in the counters."""
    settings = [f"gpu.{key}={value:g}" for key, value in values.items()]
    results = list(simulate.run_all(chosen, options.gpu, options, settings))
    times = np.array([result.error("time_ns") for result in results])
    counters = np.array([error for result in results for error in scores.counter_errors(result).values()])
    return np.concatenate([times / len(times), COUNTER_WEIGHT * counters / max(len(counters), 1)])


def best_move(errors: Vector, slopes: Vector) -> Vector:
    """In steps. The unknowns are each key's steps up, its steps down, and the magnitude of each error."""
    count, keys = slopes.shape
    limits = np.block([[slopes, -slopes, -np.eye(count)], [-slopes, slopes, -np.eye(count)]])
    found = linprog([LEAST_GAIN] * 2 * keys + [1] * count, limits, np.concatenate([-errors, errors]),
                    bounds=[(0, MOST_STEPS)] * 2 * keys + [(0, None)] * count)
    return np.asarray(found.x[:keys] - found.x[keys:2 * keys])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("only", metavar="REGEX", help="the calibration cases that show these keys")
    parser.add_argument("keys", nargs="+", metavar="KEY=STEP",
                        help=f"a key under gpu and its step, which may be negative; it moves {MOST_STEPS} at most a "
                        "round, and stays whole if the step is")
    parser.add_argument("--gpu", default="h100", help="whose measurements to fit")
    parser.add_argument("--rounds", type=int, default=2)
    simulate.add_options(parser)
    options = parser.parse_args()
    chosen = [case for case in cases.load(options.only, options.gpu) if re.search(cases.CALIBRATION, case["id"])]
    if not chosen:
        parser.error("no calibration case matches")
    steps = {key: float(step) for key, _, step in (word.partition("=") for word in options.keys)}
    preset = simulate.preset_values(options.gpu, options)
    if unknown := sorted(set(steps) - set(preset)):
        parser.error(f"the preset has no number named {', '.join(unknown)}")
    values = {key: preset[key] for key in steps}
    errors = weighted_errors(chosen, values, options)
    print(f"# mean error {abs(errors).sum():.2f}", flush=True)
    for _ in range(options.rounds):
        slopes = [weighted_errors(chosen, {**values, key: values[key] + step}, options) - errors
                  for key, step in steps.items()]
        trial = {key: round(max(values[key] + step * move, 0), 0 if step.is_integer() else 3)
                 for (key, step), move in zip(steps.items(), best_move(errors, np.transpose(slopes)).tolist())}
        tried = weighted_errors(chosen, trial, options)
        if abs(tried).sum() >= abs(errors).sum():
            break
        values, errors = trial, tried
        print(f"# mean error {abs(errors).sum():.2f}", flush=True)
    print(*(f"{key} = {value:g};" for key, value in values.items()), sep="\n")


if __name__ == "__main__":
    main()
