"""Workloads on the microbenchmark kernels, and the values of a preset."""

import re

import numpy as np
from simulator import ROOT, one_launch

PTX = str(ROOT / "validation/ptx/micro.ptx")


def buffer(name, count, type="f32", **more):
    return {"name": name, "type": type, "count": count, **more}


def workload(name, kernel, grid, block, buffers, *args, launches=1):
    work = one_launch(PTX, kernel, grid, block, buffers, args)
    return {**work, "name": name, "launches": work["launches"] * launches}


def chase(sim, name, kernel, lines, steps):
    """One thread walks round `lines` lines."""
    ring = sim.write(f"ring{lines}.npy", ((np.arange(32 * lines) + 32) % (32 * lines)).astype(np.uint32))
    buffers = [buffer("next", 32 * lines, "u32", file=ring), buffer("out", 1, "u32")]
    return workload(name, kernel, 1, 1, buffers, "next", "out", steps)


def read(name, kernel, ctas, footprint, loads, launches=1, warm=False):
    """Each thread of `ctas` CTAs reads 16 bytes `loads` times, going round a footprint of this many bytes."""
    buffers = [buffer("in", footprint // 4), buffer("out", ctas * 256)]
    work = workload(name, kernel, ctas, 256, buffers, "in", "out", footprint // 16 - 1, ctas * 256, loads,
                    launches=launches)
    return {**work, "launches": [{**work["launches"][0], "warm_up": True}] * warm + work["launches"]}


def chain(name, kernel, type, ctas, rounds):
    buffers = [buffer("in", 8192, type), buffer("out", ctas * 256, type)]
    return workload(name, kernel, ctas, 256, buffers, "in", "out", rounds)


def preset(sim, name):
    """Its numbers, by key."""
    sim.write("preset.cfg", f'gpu = "{name}"; workloads = ( {{ name = "w"; ptx = "{PTX}"; '
              'launches = ( { kernel = "empty"; grid = [1]; block = [1]; } ); } );')
    text = sim.run("--show-config", "preset.cfg").out
    return {key: float(value) for key, value in re.findall(r"(\w+) = ([-+.\de]+)L?;", text)}


def rows(points):
    """Each row of /points by its workload."""
    return {name: {key: column[i] for key, column in points.items()} for i, name in enumerate(points["workload"])}
