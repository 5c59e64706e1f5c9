// Forms that test/isa has no recording of. The expected values are worked out from the PTX manual.
#include "exec/values/atomic.h"
#include "exec/values/elementary.h"
#include "exec/values/lane.h"
#include "support/unit.h"
#include "support/values.h"

#include <stdio.h>

typedef struct Case {
    const char *text;
    uint64_t sources[VALUE_MAX_SOURCES], results[VALUE_MAX_DESTINATIONS];
} Case;

static void check_cases(const Case *cases, size_t count) {
    for (const Case *one = cases; one < cases + count; one++) {
        Decoded decoded = decode_instruction("%s", one->text);
        ValueOp op;
        uint64_t results[VALUE_MAX_DESTINATIONS] = {0};
        CU_ASSERT_PTR_NULL_FATAL(value_bind(&op, decoded.instruction, decoded.register_bits));
        op.lane(&op, results, one->sources);
        bool matches = memcmp(results, one->results, sizeof results) == 0;
        if (!matches)
            fprintf(stderr, "%s gave %#jx, %#jx\n", one->text, (uintmax_t)results[0], (uintmax_t)results[1]);
        CU_ASSERT_TRUE(matches);
        ptx_free(decoded.module);
    }
}

static void integers(void) {
    static const Case cases[] = {
        {"div.u32 %r0, %r1, %r2", {7, 0}, {0xFFFFFFFF}},
        {"div.s32 %r0, %r1, %r2", {0x80000000, 0xFFFFFFFF}, {0x80000000}},
        {"rem.s64 %d0, %d1, %d2", {0x8000000000000000, UINT64_MAX}, {0}},
        {"add.s16 %h0, %h1, %h2", {0xABCDFFFF, 0x12340002}, {1}},
        {"addc.cc.u64 %d0, %d1, %d2", {UINT64_MAX, 0, 1}, {0, 1}},
        {"mad24.hi.sat.s32 %r0, %r1, %r2, %r3", {0x7FFFFF, 0x7FFFFF, 0x7FFFFFFF}, {0x7FFFFFFF}},
        {"max.relu.s16x2 %r0, %r1, %r2", {0xFFFE0005, 0xFFFF0003}, {5}},
        {"lop3.or.b32 %r0|%p0, %r1, %r2, %r3, 0x80, %p1", {1, 2, 3, 0x80, 1}, {0, 1}},
        {"cvt.s8.s32 %d0, %r0", {0x180}, {0xFFFFFFFFFFFFFF80}},
        {"cvt.u32.u16 %r0, %d0", {0x123456789}, {0x6789}},
        {"cvt.pack.sat.u2.s32.b32 %r0, %r1, %r2, %r3", {9, 1, 0xF000000A}, {0xAD}},
        {"mov.b64 {%h0, %h1, %h2, %h3}, %d0", {0x0004000300020001}, {1, 2, 3, 4}},
        {".reg .b128 q; mov.b128 q, {%r0, %r1, %r2, %r3}", {1, 2, 3, 4}, {0x200000001, 0x400000003}},
    };
    check_cases(cases, COUNT_OF(cases));
}

static void floats(void) {
    static const Case cases[] = {
        {"add.f32 %r0, %r1, %r2", {0xFFC00123, 0}, {NUMBER_F32_NAN}},
        {"sub.f64 %d0, %d1, %d2", {0x7FF0000000000000, 0x7FF0000000000000}, {NUMBER_F64_NAN}},
        {"sub.rm.f32 %r0, %r1, %r2", {0x3F800000, 0x3F800000}, {0x80000000}},
        {"mul.ftz.f32 %r0, %r1, %r2", {0x00800000, 0x3F7FFFFF}, {0}},
        {"mul.f32 %r0, %r1, %r2", {0x00800000, 0x3F7FFFFF}, {0x00800000}},
        {"div.approx.f32 %r0, %r1, %r2", {0x7F000000, 0x7F000000}, {0}},
        {"div.full.f32 %r0, %r1, %r2", {0x7F000000, 0x7F000000}, {0x3F800000}},
        {"fma.rn.oob.f16x2 %r0, %r1, %r2, %r3", {0x7FF73C00, 0x3C003C00, 0x3C003C00}, {0x4000}},
        {"cvt.rp.f16.f64 %h0, %d0", {0x3FF0000000000001}, {0x3C01}},
        {"cvt.rn.bf16.u64 %h0, %d0", {0x8080000000000001}, {0x5F01}},
        {"set.lt.bf16.f64 %h0, %d0, %d1", {0, 1}, {0x3F80}},
    };
    check_cases(cases, COUNT_OF(cases));
}

static void video(void) {
    static const Case cases[] = {
        {"vadd.s32.u32.s32.sat %r0, %r1.b1, %r2.h1", {0xFF00, 0xFFFF0000}, {254}},
        {"vsub.u32.u32.u32.sat %r0.b2, %r1, %r2, %r3", {1000, 1, 0x11223344}, {0x11FF3344}},
        {"vmin.s32.s32.s32.max %r0, %r1, %r2, %r3", {0xFFFFFFF0, 4, 0xFFFFFFFE}, {0xFFFFFFFE}},
        {"vshl.u32.u32.u32.sat.clamp %r0, %r1, %r2", {1, 40}, {0xFFFFFFFF}},
        {"vshr.s32.s32.u32.wrap %r0, %r1.h0, %r2", {0x8000, 36}, {0xFFFFF800}},
        {"vmad.s32.s32.u32.sat %r0, %r1, %r2, -%r3", {0x80000000, 2, 1}, {0x80000000}},
        {"vmad.u32.u32.u32.po.shr7 %r0, %r1.b0, %r2.b0, %r3", {0x110, 0x10, 127}, {3}},
        {"vset.s32.u32.lt.add %r0, %r1, %r2, %r3", {0xFFFFFFFF, 0xFFFFFFFF, 5}, {6}},
        {"vavrg2.s32.s32.s32 %r0, %r1, %r2, %r3", {0xFFFF0001, 0xFFFE0002, 0}, {0xFFFE0002}},
        {"vsub2.s32.s32.s32.sat %r0.h1, %r1.h01, %r2.h22, %r3", {0x8000, 1, 0x11112222}, {0x80002222}},
        {"vset4.u32.u32.ge %r0.b20, %r1, %r2, %r3", {0x01020304, 0x03030303, 0xAABBCCDD}, {0xAA00CC01}},
        {"vmax4.u32.u32.u32.add %r0.b10, %r1.b0123, %r2, %r3", {0x09080000, 0, 100}, {117}},
    };
    check_cases(cases, COUNT_OF(cases));
}

static void every_narrow_float_survives_a_round_trip(void) {
    for (NumberType type = NUMBER_E4M3; type <= NUMBER_BF16; type++) {
        unsigned wrong = 0;
        for (uint64_t bits = 0; bits <= low_mask(number_bits(type)); bits++) {
            double value = number_decode(type, bits, 0);
            wrong += !isnan(value) && number_encode(type, value, bits % 4, 0) != bits;
        }
        CU_ASSERT_EQUAL(wrong, 0);
    }
}

static void series_are_close_to_the_library(void) {
    Random random = {2};
    double worst = 0;
    for (unsigned i = 0; i < 20000; i++) {
        double x = (float)ldexp(2 * random_unit(&random) - 1, 7 - (int)random_below(&random, 24));
        worst = fmax(worst, fabs(elementary_ex2(x) / exp2(x) - 1));
        worst = fmax(worst, fabs(elementary_lg2(fabs(x)) / log2(fabs(x)) - 1));
        worst = fmax(worst, fabs(elementary_tanh(x) / tanh(x) - 1));
        worst = fmax(worst, fmax(fabs(elementary_sin(x) - sin(x)), fabs(elementary_cos(x) - cos(x))));
    }
    CU_ASSERT(worst < 0x1p-29);
}

static void run_collective(const char *text, uint32_t lanes, void *const *out, const void *const *in) {
    Decoded decoded = decode_instruction("%s", text);
    ValueOp op;
    CU_ASSERT_PTR_NULL_FATAL(value_bind(&op, decoded.instruction, decoded.register_bits));
    op.collective(&op, lanes, out, in);
    ptx_free(decoded.module);
}

static void each_lane_keeps_to_its_own_member_mask(void) {
    uint32_t values[ISA_LANES], masks[ISA_LANES], out[ISA_LANES] = {0}, votes = 0x0000FF01, truth = 0;
    for (unsigned lane = 0; lane < ISA_LANES; lane++) {
        values[lane] = lane;
        masks[lane] = 0xFFU << (lane & 24);
    }
    run_collective("redux.sync.add.u32 %r0, %r1, %r2", ~2U, (void *[]){out}, (const void *[]){values, masks});
    CU_ASSERT(out[0] == 27 && out[7] == 27 && out[8] == 92);
    run_collective("vote.sync.uni.pred %p0, %p1, %r0", ~0U, (void *[]){&truth}, (const void *[]){&votes, masks});
    CU_ASSERT_EQUAL(truth, 0xFFFFFF00);
    run_collective("elect.sync %r0|%p0, %r1", ~1U, (void *[]){out, &truth}, (const void *[]){masks});
    CU_ASSERT((truth & ~1U) == 0x01010102 && out[5] == 1 && out[31] == 24);
    run_collective("vote.ballot.b32 %r0, !%p0", 0xF, (void *[]){out}, (const void *[]){&votes});
    CU_ASSERT_EQUAL(out[3], 0xE);
}

static ValueAtomic atomic_of(const char *text) {
    Decoded decoded = decode_instruction("%s", text);
    ValueAtomic atomic;
    CU_ASSERT_PTR_NULL(value_bind_atomic(&atomic, decoded.instruction));
    ptx_free(decoded.module);
    return atomic;
}

static void atomics(void) {
    ValueAtomic add = atomic_of("red.add.f32 [%d0], %r0");
    uint32_t cells[] = {1, 1}, tiny = 2;
    value_atomic_apply(add, true, &cells[0], &tiny, NULL, sizeof tiny);
    value_atomic_apply(add, false, &cells[1], &tiny, NULL, sizeof tiny);
    CU_ASSERT(cells[0] == 0 && cells[1] == 3);

    ValueAtomic swap = atomic_of(".reg .b128 q; atom.cas.b128 q, [%d0], q, q");
    uint64_t cell[] = {1, 2};
    value_atomic_apply(swap, true, cell, (uint64_t[]){1, 3}, (uint64_t[]){8, 9}, sizeof cell);
    CU_ASSERT(cell[0] == 1 && cell[1] == 2);
    value_atomic_apply(swap, true, cell, (uint64_t[]){1, 2}, (uint64_t[]){8, 9}, sizeof cell);
    CU_ASSERT(cell[0] == 8 && cell[1] == 9);
}

static void atomic_sums_of_halves_round_as_add_does(void) {
    Random random = {1};
    for (int is_brain = 0; is_brain < 2; is_brain++) {
        ValueAtomic add = atomic_of(is_brain ? "red.add.noftz.bf16 [%d0], %h0" : "red.add.noftz.f16 [%d0], %h0");
        for (int i = 0; i < 20000; i++) {
            uint64_t sources[] = {awkward_bits(&random, add.type), awkward_bits(&random, add.type)}, wanted;
            float_add(&(ValueOp){.type = add.type, .source_count = 2}, &wanted, sources);
            value_atomic_apply(add, true, &sources[0], &sources[1], NULL, 2);
            CU_ASSERT_EQUAL_FATAL(sources[0], wanted);
        }
    }
}

UNIT_MAIN(UNIT(integers), UNIT(floats), UNIT(video), UNIT(every_narrow_float_survives_a_round_trip),
          UNIT(series_are_close_to_the_library), UNIT(each_lane_keeps_to_its_own_member_mask), UNIT(atomics),
          UNIT(atomic_sums_of_halves_round_as_add_does))
