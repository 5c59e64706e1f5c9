#include "exec/values/atomic.h"

#include "exec/values/branchless.h"
#include "exec/values/lane.h"

const char *value_bind_atomic(ValueAtomic *atomic, const PtxInstruction *instruction) {
    static const uint8_t modifiers[] = {
        [ATOMIC_ADD] = PTX_MOD_ADD,       [ATOMIC_MIN] = PTX_MOD_MIN,
        [ATOMIC_MAX] = PTX_MOD_MAX,       [ATOMIC_INCREMENT] = PTX_MOD_INC,
        [ATOMIC_DECREMENT] = PTX_MOD_DEC, [ATOMIC_AND] = PTX_MOD_AND,
        [ATOMIC_OR] = PTX_MOD_OR,         [ATOMIC_XOR] = PTX_MOD_XOR,
        [ATOMIC_EXCHANGE] = PTX_MOD_EXCH, [ATOMIC_COMPARE_AND_SWAP] = PTX_MOD_CAS,
    };
    NumberType type = number_type_of(instruction->types[0]);
    *atomic = (ValueAtomic){
        .type = type,
        .bytes = (uint8_t)(number_bits(type) / 8),
        .may_flush = type == NUMBER_F32 && !ptx_has(instruction, PTX_MOD_NOFTZ),
    };
    while (!ptx_has(instruction, modifiers[atomic->operation]))
        if (++atomic->operation == COUNT_OF(modifiers))
            return "it names no operation";
    bool only_moves = atomic->operation >= ATOMIC_EXCHANGE;
    if (!only_moves && (type == NUMBER_U128 || (number_is_float(type) && atomic->operation > ATOMIC_MAX)))
        return "its operation is not defined for this type";
    return NULL;
}

static uint64_t combine_floats(ValueAtomic atomic, bool flushes, uint64_t old, uint64_t operand) {
    if (atomic.type == NUMBER_F32 && atomic.operation == ATOMIC_ADD)
        return flushes ? f32_flush(f32_result(f32_flushed((uint32_t)old) + f32_flushed((uint32_t)operand)))
                       : f32_result(f32_value((uint32_t)old) + f32_value((uint32_t)operand));
    if (atomic.type == NUMBER_F64 && atomic.operation == ATOMIC_ADD)
        return f64_result(f64_value(old) + f64_value(operand));
    if (atomic.type == NUMBER_F16 && atomic.operation == ATOMIC_ADD)
        return f16_result(f16_value((uint32_t)old) + f16_value((uint32_t)operand));
    if (atomic.type == NUMBER_BF16 && atomic.operation == ATOMIC_ADD)
        return bf16_result(bf16_value((uint32_t)old) + bf16_value((uint32_t)operand));
    static ValueLaneFunction *const functions[] = {
        [ATOMIC_ADD] = float_add, [ATOMIC_MIN] = float_min, [ATOMIC_MAX] = float_max};
    uint64_t result;
    functions[atomic.operation](&(ValueOp){.type = atomic.type, .source_count = 2}, &result,
                                (uint64_t[]){old, operand});
    return result;
}

static uint64_t combine_integers(ValueAtomic atomic, uint64_t old, uint64_t operand) {
    static const uint8_t combinations[] = {[ATOMIC_MIN] = COMBINE_MIN,
                                           [ATOMIC_MAX] = COMBINE_MAX,
                                           [ATOMIC_AND] = COMBINE_AND,
                                           [ATOMIC_OR] = COMBINE_OR,
                                           [ATOMIC_XOR] = COMBINE_XOR};
    if (atomic.operation == ATOMIC_ADD)
        return old + operand;
    if (atomic.operation == ATOMIC_INCREMENT)
        return old >= operand ? 0 : old + 1;
    if (atomic.operation == ATOMIC_DECREMENT)
        return !old || old > operand ? operand : old - 1;
    return (uint64_t)whole_combine(combinations[atomic.operation], number_whole(atomic.type, old),
                                   number_whole(atomic.type, operand));
}

static ALWAYS_INLINE void combine_cells(ValueAtomic atomic, bool flushes, uint8_t *cells, const uint8_t *operands,
                                        size_t bytes, size_t size) {
    for (size_t at = 0; at < bytes; at += size) {
        uint64_t value = 0, operand = 0;
        memcpy(&value, cells + at, size);
        memcpy(&operand, operands + at, size);
        value = number_is_float(atomic.type) ? combine_floats(atomic, flushes, value, operand)
                                             : combine_integers(atomic, value, operand);
        memcpy(cells + at, &value, size);
    }
}

void value_atomic_apply(ValueAtomic atomic, bool is_global, void *cells, const void *operands, const void *swaps,
                        size_t bytes) {
    bool flushes = atomic.may_flush && is_global;
    if (atomic.operation == ATOMIC_EXCHANGE) {
        memmove(cells, operands, bytes);
    } else if (atomic.operation == ATOMIC_COMPARE_AND_SWAP) {
        if (memcmp(cells, operands, bytes) == 0)
            memmove(cells, swaps, bytes);
    } else if (atomic.bytes == 4) {
        combine_cells(atomic, flushes, cells, operands, bytes, 4);
    } else if (atomic.bytes == 8) {
        combine_cells(atomic, flushes, cells, operands, bytes, 8);
    } else {
        combine_cells(atomic, flushes, cells, operands, bytes, 2);
    }
}
