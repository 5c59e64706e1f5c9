"""The benchmarks on several ranks: one point split over workers, and sweeps."""

import math
import os
import statistics
import subprocess
import tempfile
import time
from collections.abc import Iterable
from pathlib import Path

import cases
import h5py
import page
import simulate

MPI_ENVIRONMENT = {"OMPI_ALLOW_RUN_AS_ROOT": "1", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
                   "OMPI_MCA_rmaps_base_oversubscribe": "1", "PRTE_MCA_rmaps_default_mapping_policy": ":oversubscribe",
                   "OMPI_MCA_hwloc_base_binding_policy": "none"}
CORES = len(os.sched_getaffinity(0))
WITH_A_CORE_EACH = [1 << power for power in range(CORES.bit_length())]
MANY_WORKERS, TPCS = max(16, WITH_A_CORE_EACH[-1]), 66
POINT_ROUNDS, SWEEP_ROUNDS = 9, 5
SWEPT_POINTS, TINY_POINTS = 24 * max(2, WITH_A_CORE_EACH[-1]), 10000
Times = dict[str, float]


def product(order: int) -> str:
    """The measured FP64 product on CUDA cores, at another size."""
    case = cases.load("^tensor/gemm_1024_cuda$")[0]
    buffers = [{"name": spec["name"], "type": spec["type"], "count": order**2} for spec in case["buffers"]]
    return simulate.config({**case, "buffers": buffers, "grid": [order // 64] * 2, "args": [*case["args"][:3], order]},
                           "h100")


def swept(config: str, points: int) -> str:
    """The axis changes no work."""
    return config + f"sweep = {{ gpu = {{ launch_ns = {{ from = 1; to = {points}; }}; }}; }};\n"


def on_workers(program: Path, config: str, workers: int, *words: str) -> Times:
    """The whole run's time on the clock and on the CPUs, and the host_* columns summed over its points."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "case.cfg").write_text(config)
        start, before = time.monotonic(), os.times()
        subprocess.run(["mpirun", "-n", str(workers + 1), program, *words, "case.cfg"], cwd=folder, check=True,
                       env={**MPI_ENVIRONMENT, **os.environ}, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL)
        clock, after = time.monotonic() - start, os.times()
        cpu = after.children_user + after.children_system - before.children_user - before.children_system
        with h5py.File(Path(folder, "results.h5")) as file:
            sums = {name: float(data[:].sum()) for name, data in file["points"].items() if name.startswith("host_")}
        return {"clock": clock, "cpu": cpu, **sums}


def in_rounds(program: Path, config: str, counts: Iterable[int], splits: bool) -> dict[int, list[Times]]:
    """The counts take turns, so that a slow spell of the host does not fall on one of them."""
    runs: dict[int, list[Times]] = {workers: [] for workers in counts}
    for _ in range(POINT_ROUNDS if splits else SWEEP_ROUNDS):
        for workers, done in runs.items():
            done.append(on_workers(program, config, workers, *["--ranks-per-point", str(workers)] * splits))
    return runs


def fastest(done: list[Times]) -> Times:
    return {**min(done, key=lambda run: run["clock"]), "median": statistics.median(run["host_seconds"] for run in done)}


def projection(runs: dict[int, Times]) -> str:
    """docs/performance.md has the model."""
    widest, work = runs[WITH_A_CORE_EACH[-1]], runs[1]["host_simulate_seconds"]
    uneven = widest["host_wait_seconds"] / widest["host_simulate_seconds"] / math.sqrt(widest["host_ranks"])
    peer = runs[MANY_WORKERS]["host_exchange_seconds"] / MANY_WORKERS / (MANY_WORKERS - 1)

    def seconds(workers: int) -> float:
        share = max((1 + uneven * math.sqrt(workers)) / workers, math.ceil(TPCS / workers) / TPCS)
        return work * share + (workers - 1) * peer

    counts = [2, 4, 8, 16, 32, 64, 128]
    table = page.table(["Workers", *map(str, counts)], [["Speed-up, projected", *(work / seconds(n) for n in counts)]])
    return (f"*S* = {work:.2f} s, *u* = {uneven:.3f} and *E* = {1e3 * peer:.1f} ms give the best time at "
            f"{min(range(2, TPCS + 1), key=seconds)} workers.\n\n{table}")


def point_tables(program: Path) -> dict[str, str]:
    rounds = in_rounds(program, product(1536), [*WITH_A_CORE_EACH, MANY_WORKERS], splits=True)
    runs = {workers: fastest(done) for workers, done in rounds.items()}
    rows = [[workers, f"{run['host_seconds']:.2f}", f"{run['median']:.2f}",
             f"{runs[1]['host_seconds'] / run['host_seconds']:.2f}" if workers <= CORES else "cores shared",
             *(f"{run[f'host_{part}_seconds']:.2f}" for part in ("simulate", "exchange", "wait")),
             f"{run['host_simulate_seconds'] / runs[1]['host_simulate_seconds']:.2f}", run["host_mpi_bytes"] / 1e6]
            for workers, run in runs.items()]
    header = ["Workers", "Seconds", "Their median", "Speed-up", "Simulating", "Exchanging", "Waiting",
              "Simulating, relative", "MB sent"]
    return {"point": page.table(header, rows), "projection": projection(runs)}


def sweep_table(program: Path) -> dict[str, str]:
    rounds = in_rounds(program, swept(product(1024), SWEPT_POINTS), WITH_A_CORE_EACH, splits=False)
    seconds = {workers: statistics.mean(run["clock"] for run in done) for workers, done in rounds.items()}
    rows = []
    for workers, done in rounds.items():
        gains = [alone["clock"] / run["clock"] for alone, run in zip(rounds[1], done)]
        simulating = statistics.mean(run["host_simulate_seconds"] for run in done) / workers
        rows.append([workers, SWEPT_POINTS, seconds[workers], f"{seconds[1] / seconds[workers]:.2f}",
                     f"{min(gains):.2f} to {max(gains):.2f}", 100 * simulating / seconds[workers]])
    header = ["Workers", "Points", "Seconds", "Speed-up", "In single rounds", "Simulating, % of their time"]
    return {"sweep": page.table(header, rows)}


def tiny_table(program: Path) -> dict[str, str]:
    config, workers = simulate.config(cases.load("^micro/empty_1x32$")[0], "h100"), min(CORES, 2)
    run = on_workers(program, swept(config, TINY_POINTS), workers)
    each = (run["cpu"] - run["host_simulate_seconds"]) / TINY_POINTS
    header = ["Workers", "Points", "Seconds", "CPU ms a point, simulating aside", "Points a second, at least"]
    return {"tiny": page.table(header, [[workers, TINY_POINTS, run["clock"], f"{1e3 * each:.2f}", round(1 / each)]])}
