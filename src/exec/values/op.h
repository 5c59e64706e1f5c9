// What an instruction computes from its operands, for all 32 lanes at once. Masks, guards and memory are the caller's.
//
// A slot is one operand, or one element of {a, b} or p|q, in the order of the text; a sink (_) is a slot too, and so
// is a constant, which the caller spreads over the lanes. A .b128 register is two slots, low half first. The carry flag
// is a last predicate slot: a destination of .cc, and a source of addc, subc and madc. A source written !p is passed
// as p.
//
// An 8- or 16-bit value lies in the low bits of its lane. The bits above it are ignored in a source; in a destination
// they are zeros, except that cvt to a signed type fills them with the sign. A slot is as wide as its register, so cvt
// reads and writes registers that are wider than its types with no help from the caller.
#pragma once

#include "isa/machine.h"
#include "ptx/module.h"

// What a slot points at. No alignment beyond the element's is needed, but 64 bytes is fastest.
typedef enum ValueWidth {
    VALUE_PREDICATE, // one uint32_t, with a bit for each lane
    VALUE_32,        // uint32_t[ISA_LANES]
    VALUE_64,        // uint64_t[ISA_LANES]
} ValueWidth;

enum { VALUE_MAX_DESTINATIONS = 4, VALUE_MAX_SOURCES = 5 };

// A table, so that loops over lanes become vector code on hosts that cannot shift each lane by its own amount.
#define FOUR_BITS(first) 1U << (first), 2U << (first), 4U << (first), 8U << (first)
static const uint32_t LANE_BITS[ISA_LANES] = {FOUR_BITS(0),  FOUR_BITS(4),  FOUR_BITS(8),  FOUR_BITS(12),
                                              FOUR_BITS(16), FOUR_BITS(20), FOUR_BITS(24), FOUR_BITS(28)};

typedef struct ValueOp ValueOp;

// Writes every lane of every destination. Any bits are safe as input, so idle lanes may hold anything. A destination
// may be the very vector that a source of its width is.
typedef void ValueWarpFunction(const ValueOp *op, void *const *destinations, const void *const *sources);

// The same for one lane, with each slot in a uint64_t and a predicate as 0 or 1. The two arrays must not overlap.
typedef void ValueLaneFunction(const ValueOp *op, uint64_t *destinations, const uint64_t *sources);

// `lanes` are those that take part: a lane's group is its member mask (the instruction's own source slot, where it has
// one) within `lanes`. What the other lanes of a destination get is of no use. Aliasing is as above.
typedef void ValueCollectiveFunction(const ValueOp *op, uint32_t lanes, void *const *destinations,
                                     const void *const *sources);

// Plain data that never changes once bound, and does not point at the instruction.
struct ValueOp {
    ValueWarpFunction *warp;             // NULL for a collective
    ValueLaneFunction *lane;             // NULL for a collective
    ValueCollectiveFunction *collective; // shfl, vote, match, redux, elect, activemask and movmatrix; else NULL
    uint8_t destination_count, source_count;
    uint8_t destination_widths[VALUE_MAX_DESTINATIONS], source_widths[VALUE_MAX_SOURCES]; // ValueWidth

    // The rest is for the functions above.
    ValueWarpFunction *undirected; // what `warp` calls once it has set the host's rounding
    uint8_t negated;               // a bit for each source
    uint8_t type, source_type, second_source_type;
    uint8_t rounding, comparison, combination, mode;
    uint8_t part_bits, scale;
    uint16_t selectors[3];
    uint32_t flags;
};

// Whether the opcode is one that value_bind takes: mov and all that computes from registers alone, but for matrix
// products (matrix.h) and for what depends on the memory map (cvta, isspacep, mapa, getctarank).
bool value_computes(const PtxInstruction *instruction);

// `register_bits` has the width of each register that the operands name. Returns NULL, or why this form of the
// instruction cannot be computed.
const char *value_bind(ValueOp *op, const PtxInstruction *instruction, const uint8_t *register_bits);
