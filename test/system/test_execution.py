"""Values that cross SMs and ranks, what a thread sees of its own writes, the heap, and faults."""

import os
from pathlib import Path

import numpy as np
import pytest
from simulator import assert_same, config, one_launch

SHARING = Path(__file__).parents[1] / "support/kernels/sharing.ptx"

KERNEL = """.version 8.0 .target sm_90 .address_size 64 {module}
.visible .entry k(.param .u64 p_a, .param .u64 p_b, .param .u64 p_n) {{
.reg .pred p; .reg .b32 t, r<4>; .reg .b64 a, b, n, d<2>; .shared .align 128 .b8 tile[256]; .local .b32 frame[4];
ld.param.u64 a, [p_a]; ld.param.u64 b, [p_b]; ld.param.u64 n, [p_n]; mov.u32 t, %tid.x;
{body}
ret; }}
"""
BODY_LINE = 5


def buffer(name, count, type="u32", save=True, **more):
    return {"name": name, "type": type, "count": count, **({"save": f"{name}.npy"} if save else {}), **more}


def workload(ptx, kernel, buffers, ctas, threads, *numbers):
    return one_launch(ptx, kernel, ctas, threads, buffers, [*(entry["name"] for entry in buffers), *numbers])


def small(sim, body, module="", n=0, save=True, ctas=1, **b):
    """A config for 64 threads on buffers a and b of 64 words."""
    ptx = sim.write("k.ptx", KERNEL.format(module=module, body=body))
    return config(workload(ptx, "k", [buffer("a", 64, save=save), buffer("b", 64, save=save, **b)], ctas, 64, n))


def communicating(sim, save):
    ptx = sim.write("sharing.ptx", SHARING.read_text())
    ramp = buffer("in", 32, save=False, file=sim.write("ramp.npy", np.arange(32, dtype=np.uint32)))
    return config(
        workload(ptx, "locked", [buffer("state", 2, save=save), buffer("order", 18, save=save)], 6, 64),
        workload(ptx, "racing", [buffer("sum", 1, "f32", save), buffer("spread", 97000, save=save)], 40, 128),
        workload(ptx, "clustered", [ramp, buffer("out", 16 * 32, save=save)], 16, 32),
        gpu={"preset": "h100", "sm_count": 32})


def test_communicating_kernels_give_the_same_bits_on_any_ranks_and_without_values(sim):
    names = ["state.npy", "order.npy", "sum.npy", "spread.npy", "out.npy"]
    sim.simulate(communicating(sim, save=True))
    tables, arrays = sim.metrics(), [sim.array(name) for name in names]
    state, order, total, spread, out = arrays
    assert list(state) == [0, 18] and sorted(order) == list(range(18))
    assert total[0] == pytest.approx(np.sum(1 / np.arange(1, 40 * 128 + 1)), rel=1e-4)
    assert list(spread[::97] % 1000) == list(range(1000)) and np.count_nonzero(spread) >= 999
    assert (out.reshape(16, 32) % 1000 == np.arange(32)).all()
    assert (np.sort(out.reshape(4, 128) // 1000) == np.arange(128)).all(), "each cluster draws every ticket once"

    for ranks in (3, 6):
        sim.simulate(communicating(sim, save=True), "--ranks-per-point", ranks - 1, ranks=ranks)
        assert_same(sim.metrics(), tables)
        for name, wanted in zip(names, arrays):
            np.testing.assert_array_equal(sim.array(name), wanted, err_msg=name)
    sim.simulate(communicating(sim, save=False), "--ranks-per-point", 3, ranks=4)
    assert_same(sim.metrics(), tables)


def test_a_thread_reads_its_own_stores_and_reductions_at_once(sim):
    sim.simulate(small(sim, """mul.wide.u32 d0, t, 4; add.u64 a, a, d0; add.u64 b, b, d0; st.global.u32 [a], 0x1FF;
        red.global.add.u32 [a], t; st.global.u8 [a+2], 7; ld.volatile.global.u8 r0, [a+1];
        ld.volatile.global.u32 r1, [a]; mad.lo.u32 r1, r0, 0x1000000, r1; st.global.u32 [b], r1;"""))
    word = 0x701FF + np.arange(64)
    assert list(sim.array("a.npy")) == list(word)
    assert list(sim.array("b.npy")) == list(word + ((word >> 8 & 0xFF) << 24))


def test_own_writes_are_read_in_order_among_lines_that_share_a_hash(sim):
    """Each turn scatters over 2,048 lines, more than the log's index has rings, and reads back at once."""
    threads, turns, stride = 1024, 6, 64
    ptx = sim.write("k.ptx", KERNEL.format(module="", body=f"""mad.wide.u32 a, t, {4 * stride}, a;
        mad.wide.u32 b, t, 4, b; mov.u32 r0, 0; mov.u32 r3, 0;
        again: add.u32 r1, t, r0; st.global.u32 [a], r1; red.global.add.u32 [a], 5; red.global.xor.b32 [a], 3;
        red.global.add.u32 [a+128], r1; ld.volatile.global.u32 r1, [a]; ld.volatile.global.u32 r2, [a+128];
        mad.lo.u32 r3, r3, 3, r1; add.u32 r3, r3, r2; add.u32 r0, r0, 1; setp.lt.u32 p, r0, {turns}; @p bra again;
        st.global.u32 [b], r3;"""))
    sim.simulate(config(workload(ptx, "k", [buffer("a", threads * stride), buffer("b", threads)], 1, threads, 0)))
    values = np.arange(turns)[:, None] + np.arange(threads)
    seen = ((values + 5) ^ 3) + values.cumsum(axis=0)
    np.testing.assert_array_equal(sim.array("b.npy"), 3 ** np.arange(turns)[::-1] @ seen)


def test_a_pointer_that_strays_into_another_buffer_finds_its_values(sim):
    sim.simulate(small(sim, "sub.u64 d0, b, a; st.global.u64 [a], d0;"))
    distance = int(sim.array("a.npy")[0])
    body = "add.u64 a, a, n; ld.global.u32 r0, [a]; AGAIN: nanosleep.u32 500; sub.s32 r0, r0, 1; " \
           "setp.gt.s32 p, r0, 0; @p bra AGAIN;"
    turns = sim.write("turns.npy", np.full(64, 100, np.uint32))
    assert sim.simulate(small(sim, body, n=distance, save=False, file=turns))["time_ns"][0] > 25_000
    unsaved = sim.metrics()
    sim.simulate(small(sim, body, n=distance, file=turns))
    assert_same(sim.metrics(), unsaved)


def test_a_load_takes_as_long_after_minutes_of_sleep(sim):
    """An SM keeps only the low bits of an answer's time. DRAM's refresh would make the time of a miss vary."""
    body = "SLEEP: nanosleep.u32 1000000; sub.s64 n, n, 1; setp.gt.s64 p, n, 0; @p bra SLEEP; " \
           "ld.global.u32 r0, [a]; st.global.u32 [b], r0;"
    waits = [sim.simulate(small(sim, body, n=milliseconds, save=False), "--set", "gpu.dram_refresh_ns=0",
                          "--set", "gpu.sm_count=1")["stall_global_memory_cycles"][0] for milliseconds in (1, 290_000)]
    assert waits[0] > 500 and waits[1] == pytest.approx(waits[0], abs=8)


# Lane 0 waits for lane 1 of its own warp. The store lies past the loop, so it comes second in the order of paths.
WAITS = {
    "volatile": ("ld.volatile.shared.u32 r0, [tile];", 10_000),
    "fenced": ("membar.cta; ld.shared.u32 r0, [tile];", 10_000),
    "divergent": ("ld.volatile.shared.u32 r0, [tile]; setp.eq.u32 p, t, 2; @p bra OVER; nanosleep.u32 1; "
                  + "st.shared.u32 [tile+4], t; " * 12 + "OVER:", 100_000),
    "unrecognised": ("atom.shared.or.b32 r1, [tile+4], 0; ld.shared.u32 r0, [tile];", 10**8),
}


@pytest.mark.parametrize("name", WAITS)
def test_lanes_that_wait_in_a_loop_let_the_others_of_their_warp_run(sim, name):
    look, most_cycles = WAITS[name]
    body = f"""setp.eq.u32 p, t, 1; @p bra PAST; setp.gt.u32 p, t, 2; @p exit;
        AGAIN: {look} setp.eq.u32 p, r0, 0; @p bra AGAIN; st.global.u32 [a], r0;
        PAST: st.volatile.shared.u32 [tile], 7;"""
    sim.simulate(small(sim, body), "--set", f"max_cycles={most_cycles}")
    assert sim.array("a.npy")[0] == 7


HEAP = ".extern .func (.param .b64 block) malloc(.param .b64 bytes); .extern .func free(.param .b64 block);"
MALLOC = "{ .param .b64 x, y; st.param.b64 [x], n; call (y), malloc, (x); ld.param.b64 d0, [y]; }"
FREE = "{ .param .b64 x; st.param.b64 [x], d0; call free, (x); }"


def test_malloc_gives_each_thread_a_block_of_its_own_and_reuses_freed_ones(sim):
    body = f"""mov.u32 r2, %ctaid.x; mad.lo.u32 r2, r2, 64, t; mov.u32 r3, 0; mad.wide.u32 a, t, 4, a;
        AGAIN: {MALLOC} st.u32 [d0+99996], r2; bar.sync 0; ld.volatile.u32 r0, [d0+99996]; {FREE}
        setp.eq.u32 p, r0, r2; @p red.global.add.u32 [a], 1; add.u32 r3, r3, 1; setp.lt.u32 p, r3, 20; @p bra AGAIN;"""
    sim.simulate(small(sim, body, HEAP, n=100_000, ctas=3))
    assert list(sim.array("a.npy")) == [3 * 20] * 64


ENDLESS = ".func f() { call f; call f; ret; }"
BULK = "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes"
FAULTS = {
    "load": ("mad.wide.u32 a, t, 8, a; ld.volatile.global.u32 r0, [a];", "", "out_of_bounds",
             "thread (32, 0, 0) of CTA (0, 0, 0) reads 4 bytes at offset 256 of buffer a, which has 256 bytes"),
    "before": ("st.global.u16 [b+-2], 1;", "", "out_of_bounds", "writes 2 bytes at offset -2 of buffer b"),
    "null": ("st.u32 [n], t;", "", "out_of_bounds", "null pointer"),
    "misaligned": ("mad.wide.u32 a, t, 2, a; red.global.add.u32 [a], 1;", "", "misaligned",
                   "thread (1, 0, 0) of CTA (0, 0, 0) writes 4 bytes at offset 2 of buffer a"),
    "shared": ("mov.u32 r0, tile; mad.lo.u32 r0, t, 8, r0; st.shared.u32 [r0], t;", "", "out_of_bounds",
               "thread (32, 0, 0) of CTA (0, 0, 0) writes 4 bytes at offset 256 of its shared memory"),
    "local": ("cvta.local.u64 d0, frame; mad.wide.u32 d0, t, 4096, d0; st.volatile.u32 [d0], t;", "", "out_of_bounds",
              "of its local memory"),
    "constant": ("cvta.const.u64 d0, table; st.u32 [d0], t;", ".const .u32 table[2];", "read_only", "variable table"),
    "copy": ("cp.async.ca.shared.global [tile], [a+248], 8; cp.async.ca.shared.global [tile], [a+256], 8, 4;", "",
             "out_of_bounds", "reads 4 bytes at offset 256 of buffer a"),
    "bulk": (f"{BULK} [tile], [b+144], 128, [tile+128];", "", "out_of_bounds", "128 bytes at offset 144 of buffer b"),
    "barrier": ("add.u32 r0, t, 16; bar.sync r0;", "", "bad_barrier", "barrier 16"),
    "mbarrier": ("mbarrier.init.shared.b64 [tile], 0;", "", "bad_mbarrier", "a count of 0"),
    "switch": ("L: .branchtargets X, Y; brx.idx t, L; X: st.u32 [a], t; Y:", "", "bad_branch", "entry 2 of a list"),
    "free": (f"mov.u64 d0, a; {FREE}", HEAP, "bad_free", "which malloc did not return"),
    "recursion": ("call f;", ENDLESS, "stack_overflow", "more than 1024 calls"),
}


@pytest.mark.parametrize("name", FAULTS)
def test_a_fault_is_explained_alike_with_and_without_values(sim, name):
    body, module, status, words = FAULTS[name]
    saved, unsaved = (sim.simulate(small(sim, body, module, save=save), status=1) for save in (True, False))
    assert list(saved["status"]) == list(unsaved["status"]) == [status]
    assert saved["message"][0] == unsaved["message"][0] and words in saved["message"][0]
    assert f"k.ptx:{1 if module == ENDLESS else BODY_LINE}: " in saved["message"][0]


def test_saving_follows_a_link_and_leaves_a_pipe_alone(sim):
    (sim.folder / "a.npy").symlink_to(sim.write("kept.npy", "old"))
    os.mkfifo(sim.folder / "b.npy")
    assert "cannot write b.npy" in sim.simulate(small(sim, "st.global.u32 [a], 7;"), status=1)["message"][0]
    assert sim.array("kept.npy")[0] == 7 and (sim.folder / "b.npy").is_fifo()


def test_thousands_of_registers_live_through_thousands_of_blocks(sim):
    """More than the allocator follows one by one."""
    count = 4400
    lines = [f".reg .b32 v<{count}>; setp.lt.u32 p, t, 5; mov.u32 r0, 0;"]
    lines += [f"add.u32 v{i}, t, {i};" for i in range(count)]
    lines += [f"@p bra S{i}; nanosleep.u32 0; S{i}:" for i in range(count)]
    lines += [f"xor.b32 r0, r0, v{i}; add.u32 r0, r0, r0;" if i % 500 == 0 else f"add.u32 r0, r0, v{i};"
              for i in range(count)]
    lines += ["mul.wide.u32 d0, t, 4; add.u64 d0, d0, a; st.global.u32 [d0], r0;"]
    sim.simulate(small(sim, "\n".join(lines)))
    wanted = np.zeros(64, np.uint32)
    for i in range(count):
        value = np.arange(i, i + 64, dtype=np.uint32)
        wanted = (wanted ^ value) * 2 if i % 500 == 0 else wanted + value
    assert list(sim.array("a.npy")) == list(wanted)


@pytest.mark.parametrize("policy", ["gto", "lrr", "two_level"])
def test_barriers_hold_when_an_agent_starts_a_cta_in_the_place_of_the_last(sim, policy):
    body = """mov.u32 r0, %ctaid.x; mad.lo.u32 r0, r0, 64, t; mul.wide.u32 d0, r0, 4; add.u64 d0, d0, a;
    mov.u32 r3, tile; mad.lo.u32 r1, t, 4, r3; add.u32 r2, t, 33; and.b32 r2, r2, 63; mad.lo.u32 r2, r2, 4, r3;
    ld.global.u32 r3, [d0]; AGAIN: st.shared.u32 [r1], r0; bar.sync 0; ld.shared.u32 r0, [r2]; add.u32 r0, r0, 1;
    bar.sync 0; sub.u64 n, n, 1; setp.ne.u64 p, n, 0; @p bra AGAIN; add.u32 r0, r0, r3; st.global.u32 [d0], r0;"""
    ptx, ctas = sim.write("k.ptx", KERNEL.format(module="", body=body)), 700
    sim.simulate(config(workload(ptx, "k", [buffer("a", 64 * ctas), buffer("b", 1)], ctas, 64, 3),
                        gpu={"preset": "h100", "sm_count": 3}, cta_policy="agents", warp_policy=policy))
    assert list(sim.array("a.npy")) == list(np.roll(np.arange(64 * ctas).reshape(-1, 64), -99, axis=1).ravel() + 3)
