"""No signal, kill, torn journal or full disk loses a finished point, and a second run does only what is missing."""

import os
import random
import re
import signal
import time
from pathlib import Path

import numpy as np
import pytest
import traces
from simulator import assert_same, config
from workloads import ENDLESS, KERNELS, TABLE, chase, chased


def sweep(sim, steps, **how):
    text = config(chase(sim, steps="steps", **how), params={"steps": 1}, sweep={"params": {"steps": list(steps)}})
    return sim.write("case.cfg", text)


def counts(run):
    """How many points a run set out to simulate, and how many it reused."""
    new, reused = re.search(r"(\d+) points? to simulate(?: on \d+ workers)?(?:, (\d+) reused)?", run.out).groups()
    return int(new), int(reused or 0)


def start_with_an_endless_last_point(sim, **how):
    """Returns once two short points are reported. They have more threads, so they start first."""
    text = config(chase(sim, steps="steps", ctas="ctas"), params={"steps": 1, "ctas": 8},
                  sweep={"variants": [{"params": {"steps": [1, 2]}}, {"params": {"steps": ENDLESS, "ctas": 2}}]})
    run = sim.start(sim.write("case.cfg", text), "--ranks-per-point", 2, **how)
    return run.until(lambda: "2 of 3 points done" in run.printed())


def test_a_new_value_on_an_axis_simulates_only_the_new_points(sim):
    assert counts(sim.run(sweep(sim, [1, 2]))) == (2, 0)
    first = sim.table()
    assert counts(sim.run(sweep(sim, [3, 2]), ranks=2)) == (1, 1)
    assert sim.table()["host_seconds"][1] == first["host_seconds"][1]
    assert counts(sim.run(sweep(sim, [1, 2, 3]))) == (0, 3), "the journal keeps points that left the config"
    assert counts(sim.run("case.cfg", "--fresh")) == (3, 0)


def test_a_changed_input_is_simulated_anew(sim):
    sim.run(sweep(sim, [4]))
    sim.write("table.npy", np.zeros_like(TABLE))
    assert counts(sim.run("case.cfg")) == (1, 0)


@pytest.mark.parametrize("edited", ["array", "ptx"])
def test_an_input_that_is_edited_during_the_run_leaves_no_false_result(sim, edited):
    """The PTX comes through a pipe, which holds the worker back until the coordinator has hashed the inputs."""
    path, ptx = sim.folder / "runs.ptx", KERNELS.read_text()
    case = sweep(sim, [3], save="out.npy")
    path.unlink()
    os.mkfifo(path)
    run = sim.start(case, ranks=2)
    path.write_text(ptx)
    run.until(lambda: "to simulate" in run.printed())
    if edited == "array":
        sim.write("table.npy", np.zeros_like(TABLE))
    path.write_text(ptx.replace("4095", "31") if edited == "ptx" else ptx)
    assert "has changed since the run began" in run.wait(1).err and list(sim.table()["status"]) == ["input_changed"]
    path.unlink()
    assert counts(sim.run(sweep(sim, [3], save="out.npy"))) == (1, 0)
    np.testing.assert_array_equal(sim.array("out.npy"), chased())


def test_a_save_that_is_missing_or_is_another_points_is_made_again(sim):
    sim.run(sweep(sim, [1], save="out.npy"))
    assert counts(sim.run("case.cfg")) == (0, 1)
    (sim.folder / "out.npy").unlink()
    assert counts(sim.run("case.cfg")) == (1, 0)
    sim.run(sweep(sim, [2], save="out.npy"))
    assert counts(sim.run(sweep(sim, [1], save="out.npy"))) == (1, 0)
    np.testing.assert_array_equal(sim.array("out.npy"), chased(steps=1))


def test_a_failed_save_is_a_row_that_is_not_reused(sim):
    run = sim.run(sweep(sim, [1], ctas=1024, threads=256, save="out.npy"), file_bytes=900_000, status=1)
    assert "out.npy" in run.err and list(sim.table()["outcome"]) == ["host_failed"]
    assert counts(sim.run("case.cfg")) == (1, 0)


@pytest.mark.parametrize("number, ranks", [(signal.SIGUSR1, 0), (signal.SIGTERM, 0), (signal.SIGUSR1, 3)])
def test_a_signal_stops_inside_an_endless_point(sim, number, ranks):
    run = start_with_an_endless_last_point(sim, ranks=ranks)
    assert "another run" in sim.run("case.cfg", status=2).err
    run.until((sim.folder / "results.h5").exists)
    assert list(sim.table()["params.steps"]) == [1, 2], "readable during the run"
    run.child.send_signal(number)
    assert "with 2 new points done" in run.wait(75, seconds=30).out
    assert list(sim.table()["status"]) == ["ok"] * 2 and sim.attributes()["missing_points"] == 1


def catches(run, number):
    status = Path(f"/proc/{run.child.pid}/status").read_text()
    return int(re.search(r"SigCgt:\s*(\w+)", status)[1], 16) >> (number - 1) & 1


def test_a_signal_stops_the_check_of_a_large_grid(sim):
    """Only a check that went on would reach the mistake in the last of the million points."""
    text = config(chase(sim, steps="1 // (1000000 - i)"), sweep={"params": {"i": {"from": 1, "to": 10**6}}})
    run = sim.start(sim.write("case.cfg", text))
    run.until(lambda: catches(run, signal.SIGUSR1)).child.send_signal(signal.SIGUSR1)
    assert "with 0 new points done" in run.wait(75).out and not run.err


def test_a_signal_stops_the_decoding_of_a_trace(sim):
    """The trace comes through a pipe that stays open, so it never ends."""
    work, path = traces.workload(sim, ""), sim.folder / "recorded/kernel-1.traceg"
    path.unlink()
    os.mkfifo(path)
    run = sim.start(sim.write("case.cfg", config(work)))
    with open(path, "w") as pipe:
        run.child.send_signal(signal.SIGUSR1)
        print(traces.kernel(traces.addition()), file=pipe, flush=True)
        assert "with 0 new points done" in run.wait(75, seconds=30).out


def test_a_dead_rank_loses_no_finished_point(sim):
    run = start_with_an_endless_last_point(sim, ranks=3)
    os.kill(run.processes()[-1], signal.SIGKILL)
    assert run.wait(None).status != 0
    assert counts(sim.run("case.cfg", "--check")) == (1, 2)


def test_a_torn_journal_loses_only_its_last_point(sim):
    sim.run(sweep(sim, [1, 2, 3]))
    clean, journal = sim.tables(), sim.folder / "results.h5.journal"
    journal.write_bytes(journal.read_bytes()[:-5])
    run = sim.run("case.cfg")
    assert counts(run) == (1, 2) and "damaged" in run.out
    assert_same(sim.tables(), clean)


@pytest.mark.parametrize("name", ["results.h5", "results.h5.journal"])
def test_a_full_disk_leaves_the_last_results_readable(sim, name):
    sim.run(sweep(sim, [1, 2]))
    first, room = sim.tables(), (sim.folder / name).stat().st_size + 100
    assert f"{name}: cannot write" in sim.run(sweep(sim, range(1, 9)), file_bytes=room, status=1).err
    assert_same(sim.tables(), first, host=True)
    assert not list(sim.folder.glob("*.tmp"))
    assert counts(sim.run("case.cfg")) == ((0, 8) if name == "results.h5" else (6, 2))


def test_a_timeline_that_has_changed_is_written_again(sim):
    sim.simulate(config({**chase(sim), "timeline": {"save": "t.json"}}))
    whole = (sim.folder / "t.json").read_bytes()
    assert counts(sim.run("case.cfg")) == (0, 1)
    sim.write("t.json", whole[:100])
    assert counts(sim.run("case.cfg")) == (1, 0) and (sim.folder / "t.json").read_bytes() == whole


def test_a_hundred_kills_lose_nothing_that_was_reported(sim):
    """Each kill comes a seeded moment after the start, or after the first line; that line reports the journal."""
    path, moments, reported = sweep(sim, range(1, 201), ctas=2, threads=32), random.Random(9), 0
    started = time.monotonic()
    sim.run(path, "--output", "clean.h5")
    whole_seconds = time.monotonic() - started
    for kill in range(100):
        run = sim.start(path)
        if kill % 4:
            run.until(lambda: "to simulate" in run.printed() or run.child.poll() is not None)
        time.sleep(moments.uniform(0, whole_seconds / 40))
        if "to simulate" in run.kill().out:
            assert counts(run)[1] >= reported
            reported = max([counts(run)[1], *map(int, re.findall(r"(\d+) of 200 points done", run.out))])
        if (sim.folder / "results.h5").exists():
            reported = max(reported, 200 - sim.attributes()["missing_points"])
    assert counts(sim.run(path))[1] >= reported > 0
    assert_same(sim.tables(), sim.tables("clean.h5"))


def test_shards_merge_to_the_results_of_one_run(sim):
    text = config(chase(sim, steps="steps"), params={"steps": 1}, sweep={"params": {"steps": [1, 2, 3, 4, 5, 6]}},
                  baseline={"params": {"steps": 9}})
    sim.run(sim.write("case.cfg", text), "--output", "whole.h5")
    output = ["--output", "a[1].h5"]
    assert "no shards" in sim.run("case.cfg", "--merge", *output, status=2).err
    sizes = [counts(sim.run("case.cfg", "--shard", f"{shard}/3", *output))[0] for shard in (0, 2)]
    assert sum(sizes) in (4, 5) and len(sim.table(path="a[1].shard-2-of-3.h5")["status"]) == sizes[1]
    assert counts(sim.run("case.cfg", "--merge", "--check", *output)) == (7 - sum(sizes), sum(sizes))
    assert counts(sim.run("case.cfg", "--merge", *output)) == (7 - sum(sizes), sum(sizes)), "it makes up for shard 1"
    assert_same(sim.tables("a[1].h5"), sim.tables("whole.h5"))
    assert counts(sim.run("case.cfg", "--shard", "1/3", *output))[0] == 0, "a shard reuses what was merged"
