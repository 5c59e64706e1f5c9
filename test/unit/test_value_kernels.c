// Every loop, on every vector path that the host runs, gives the bits of the function that defines its operation.
#include "exec/values/kernel_list.h"
#include "exec/values/kernels.h"
#include "support/unit.h"
#include "support/values.h"

#include <fenv.h>
#include <stdio.h>

enum { WARPS = 60 };

typedef union Vector {
    uint32_t narrow[ISA_LANES];
    uint64_t wide[ISA_LANES];
} Vector;

static uint64_t lane_of(const Vector *vector, ValueWidth width, unsigned lane) {
    if (width == VALUE_PREDICATE)
        return vector->narrow[0] >> lane & 1;
    return width == VALUE_64 ? vector->wide[lane] : vector->narrow[lane];
}

// Above a narrow value lies another, which is either its pair or rubbish to be ignored.
static void fill(Vector *vector, Random *random, NumberType type, ValueWidth width) {
    for (unsigned lane = 0; lane < ISA_LANES; lane++) {
        uint64_t bits = 0;
        for (unsigned at = 0; at < 64; at += number_bits(type))
            bits |= awkward_bits(random, type) << at;
        if (width == VALUE_64)
            vector->wide[lane] = bits;
        else
            vector->narrow[lane] = (uint32_t)(width == VALUE_32 ? bits : random_next(random));
    }
}

static bool agrees_on(const ValueOp *general, const ValueOp *fast, const Vector *in, bool in_place) {
    Vector copies[VALUE_MAX_SOURCES], out[VALUE_MAX_DESTINATIONS];
    memcpy(copies, in, sizeof copies);
    void *destinations[] = {in_place ? &copies[0] : &out[0], &out[1], &out[2], &out[3]};
    fast->warp(fast, destinations, (const void *[]){&copies[0], &copies[1], &copies[2], &copies[3], &copies[4]});
    for (unsigned lane = 0; lane < ISA_LANES; lane++) {
        uint64_t sources[VALUE_MAX_SOURCES] = {0}, wanted[VALUE_MAX_DESTINATIONS], alone[VALUE_MAX_DESTINATIONS];
        for (unsigned i = 0; i < fast->source_count; i++)
            sources[i] = lane_of(&in[i], fast->source_widths[i], lane);
        general->lane(general, wanted, sources);
        fast->lane(fast, alone, sources);
        for (unsigned i = 0; i < fast->destination_count; i++) {
            uint64_t got = lane_of(destinations[i], fast->destination_widths[i], lane);
            if (got == wanted[i] && alone[i] == wanted[i])
                continue;
            fprintf(stderr, "%#jx %#jx %#jx: warp %#jx, lane %#jx, wanted %#jx\n", (uintmax_t)sources[0],
                    (uintmax_t)sources[1], (uintmax_t)sources[2], (uintmax_t)got, (uintmax_t)alone[i],
                    (uintmax_t)wanted[i]);
            return false;
        }
    }
    return true;
}

// Checks that the operation gets a loop of its own, too.
static void check_paths(const ValueOp *general, const char *name) {
    Random random = {1};
    Vector in[VALUE_MAX_SOURCES] = {0};
    for (unsigned warp = 0; warp < WARPS; warp++) {
        for (unsigned i = 0; i < general->source_count; i++)
            fill(&in[i], &random, general->source_type, general->source_widths[i]);
        for (VectorPath path = 0; path < PATH_COUNT && vector_path_runs_here(path); path++) {
            ValueOp fast = *general;
            value_use_kernel(&fast, value_kernels_of(path));
            bool in_place = warp % 2 && fast.destination_widths[0] == fast.source_widths[0];
            if (fast.warp == value_each_lane || !agrees_on(general, &fast, in, in_place)) {
                fprintf(stderr, "%s, rounding %d, path %s\n", name, fast.rounding, vector_path_name(path));
                CU_FAIL("a loop is missing or differs");
                return;
            }
        }
    }
    CU_ASSERT_EQUAL(fegetround(), FE_TONEAREST);
}

typedef struct Row {
    const char *name;
    ValueLaneFunction *lane;
    uint32_t types, source_types, flags;
    uint8_t rounding, bits[5];
} Row;

#define ROW(name, lane, types, source_types, flags, rounding, d, a, b, c, e, result)                                   \
    {#name, lane, types, source_types, flags, rounding, {d, a, b, c, e}},

static void each_row_of_the_list(void) {
    static const Row rows[] = {KERNELS(ROW)};
    for (const Row *row = rows; row < rows + COUNT_OF(rows); row++) {
        ValueOp op = {.warp = value_each_lane, .lane = row->lane, .flags = row->flags, .destination_count = 1};
        op.destination_widths[0] = row->bits[0] / 32;
        for (unsigned i = 1; i < COUNT_OF(row->bits) && row->bits[i]; i++)
            op.source_widths[op.source_count++] = row->bits[i] / 32;
        EACH_BIT (type, row->types) {
            op.type = (uint8_t)type;
            op.source_type = (uint8_t)(row->source_types == ALL_TYPES ? op.type : __builtin_ctz(row->source_types));
            op.part_bits = (uint8_t)number_bits(op.type);
            EACH_BIT (rounding, row->rounding == ROUND_ANY ? 15U : 1U << row->rounding) {
                op.rounding = (uint8_t)rounding;
                check_paths(&op, row->name);
            }
        }
    }
}

static void check_decoded(Decoded decoded, const char *name) {
    ValueOp op;
    CU_ASSERT_PTR_NULL_FATAL(value_bind_general(&op, decoded.instruction, decoded.register_bits));
    check_paths(&op, name);
    ptx_free(decoded.module);
}

static void comparisons(void) {
    static const char *const types[] = {"u16", "s16",     "u32", "s32", "u64", "s64",
                                        "f32", "ftz.f32", "f64", "f16", "bf16"};
    for (size_t i = 0; i < COUNT_OF(types); i++) {
        char letter = "hhrrddrrdhh"[i];
        for (unsigned test = PTX_COMPARE_EQ; test <= (i < 6 ? PTX_COMPARE_GE : PTX_COMPARE_NAN); test++)
            check_decoded(decode_instruction("setp.%s.%s %%p0, %%%c0, %%%c1", ptx_comparison_names[test], types[i],
                                             letter, letter),
                          types[i]);
    }
}

static void forms_as_compilers_write_them(void) {
    static const char *const texts[] = {
        "setp.lt.and.s32 %p0|%p1, %r0, %r1, !%p2",
        "setp.gtu.xor.f64 %p0|%p1, %d0, %d1, %p2",
        "and.pred %p0, %p1, %p2",
        "or.pred %p0, %p1, !%p2",
        "xor.pred %p0, %p1, %p2",
        "not.pred %p0, %p1",
        "add.cc.u32 %r0, %r1, %r2",
        "addc.s32 %r0, %r1, %r2",
        "sub.cc.u32 %r0, %r1, %r2",
        "subc.cc.u32 %r0, %r1, %r2",
        "mad.lo.cc.s32 %r0, %r1, %r2, %r3",
        "madc.hi.cc.u32 %r0, %r1, %r2, %r3",
        "mov.pred %p0, %p1",
        "mov.f32 %r0, %r1",
        "mov.b64 {%r0, %r1}, %d0",
        "mov.b32 {%h0, %h1}, %r0",
        "mov.b64 %d0, {%r0, %r1}",
        "mov.b32 %r0, {%h0, %h1}",
        "mad.lo.s32 %r0, %r1, %r2, %r3",
        "mul.wide.s32 %d0, %r0, %r1",
        "fma.rm.f32 %r0, %r1, %r2, %r3",
        "ex2.approx.ftz.f32 %r0, %r1",
        "div.full.f32 %r0, %r1, %r2",
        "fma.rn.f16x2 %r0, %r1, %r2, %r3",
        "cvt.rn.bf16x2.f32 %r0, %r1, %r2",
        "cvt.rzi.s32.f32 %r0, %r1",
        "cvt.rzi.s32.f64 %r0, %d1",
        "cvt.rn.f32.u16 %r0, %h1",
        "cvt.u64.u16 %d0, %h1",
        "bfind.shiftamt.u32 %r0, %r1",
        "brev.b32 %r0, %r1",
        "selp.f64 %d0, %d1, %d2, %p0",
        "shf.l.wrap.b32 %r0, %r1, %r2, %r3",
    };
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        check_decoded(decode_instruction("%s", texts[i]), texts[i]);
}

static void a_path_can_be_forced(void) {
    setenv("GPUSIM_VECTOR_PATH", "portable", 1);
    CU_ASSERT_PTR_NULL(vector_path_check());
    CU_ASSERT_PTR_EQUAL(value_kernels(), &kernels_portable);
    setenv("GPUSIM_VECTOR_PATH", "sse9", 1);
    CU_ASSERT_PTR_NOT_NULL(vector_path_check());
    setenv("GPUSIM_VECTOR_PATH", "avx512", 1);
    CU_ASSERT_EQUAL(!vector_path_check(), vector_path_runs_here(PATH_AVX512));
    CU_ASSERT_TRUE(vector_path_runs_here(vector_path_chosen()));
    unsetenv("GPUSIM_VECTOR_PATH");
}

UNIT_MAIN(UNIT(each_row_of_the_list), UNIT(comparisons), UNIT(forms_as_compilers_write_them),
          UNIT(a_path_can_be_forced))
