// What differs between the lanes of a warp, and which loops wait for other threads. Both are properties that spread
// from some registers to all that are computed from them.
#include "lower/passes.h"

enum { MOST_SWEEPS = 6 };

typedef struct Spread {
    IrLinks readers;
    bool *is_marked;
    IrIndices work;
} Spread;

static Spread new_spread(const IrUnit *unit) {
    return (Spread){.readers = ir_link(unit, false), .is_marked = xcalloc(unit->registers.count, sizeof(bool))};
}

static void free_spread(Spread *spread) {
    ir_free_links(&spread->readers);
    free(spread->is_marked);
    VEC_FREE(&spread->work);
}

static void mark(Spread *spread, uint32_t index) {
    if (!spread->is_marked[index])
        VEC_PUSH(&spread->work, index);
    spread->is_marked[index] = true;
}

static void mark_results(Spread *spread, const IrOp *op) {
    IR_EACH_DESTINATION (destination, op)
        mark(spread, destination->index);
}

static bool is_same_in_all_lanes(const IrOp *op) {
    const PtxInstruction *instruction = &op->instruction;
    return instruction->opcode == PTX_OP_VOTE || instruction->opcode == PTX_OP_REDUX ||
           instruction->opcode == PTX_OP_BARRIER_RED ||
           (instruction->opcode == PTX_OP_SHFL && ptx_has(instruction, PTX_MOD_IDX) &&
            ir_source(op, 1)->kind == PTX_OPERAND_IMMEDIATE);
}

// Returns whether anything was new.
static bool finish_spread(Spread *spread, bool stops_at_broadcasts) {
    bool changed = spread->work.count;
    while (spread->work.count) {
        uint32_t index = spread->work.items[--spread->work.count];
        for (uint32_t i = spread->readers.first[index]; i < spread->readers.first[index + 1]; i++)
            if (!stops_at_broadcasts || !is_same_in_all_lanes(spread->readers.ops[i]))
                mark_results(spread, spread->readers.ops[i]);
    }
    return changed;
}

static bool decides_by(const Spread *spread, const IrBlock *block) {
    uint32_t index = block->guard != LOWER_NONE ? block->guard : block->selector;
    return index != LOWER_NONE && spread->is_marked[index];
}

static bool differs_by_itself(const IrOp *op) {
    for (unsigned i = 0; i < ir_source_count(op); i++) {
        const PtxOperand *source = ir_source(op, i);
        if (source->kind == PTX_OPERAND_SPECIAL &&
            (source->index <= PTX_SPECIAL_TID_Z || source->index == PTX_SPECIAL_LANEID ||
             (source->index >= PTX_SPECIAL_LANEMASK_EQ && source->index <= PTX_SPECIAL_LANEMASK_GT)))
            return true;
    }
    if (op->instruction.opcode == PTX_OP_LD)
        return op->instruction.spaces[0] == PTX_SPACE_LOCAL || op->instruction.spaces[0] == PTX_SPACE_GENERIC;
    return !ir_is_pure(op) && !is_same_in_all_lanes(op) && !(op->flags & OPERATION_ONLY_REPEATS);
}

// Whether only one branch leads to the block, whose other way ends in an exit. Then the lanes never meet again.
static bool is_other_arm(const IrBlock *blocks, uint32_t index) {
    const IrIndices *before = &blocks[index].predecessors;
    return before->count == 1 && before->items[0] + 1 < index && blocks[before->items[0]].loop == blocks[index].loop;
}

// Lanes that part at a branch are taken to meet at the first block that no path from there jumps over. Those that
// leave a loop at different times make all of the loop divergent.
static void find_divergent_blocks(IrUnit *unit, const Spread *spread) {
    IrBlock *blocks = unit->blocks.items;
    uint32_t count = (uint32_t)unit->blocks.count, *parted_until = xcalloc(count, sizeof *parted_until);
    for (uint32_t i = 0; i < count; i++) {
        uint32_t loop = blocks[i].loop, *successor = NULL;
        blocks[i].opens_join = blocks[i].joins = false;
        for (size_t j = 0;
             loop != LOWER_NONE && decides_by(spread, &blocks[i]) && (successor = ir_successor(&blocks[i], j)); j++)
            if (*successor > blocks[loop].loop_last || *successor < loop)
                parted_until[loop] = blocks[loop].loop_last + 1;
    }
    for (uint32_t i = 0, until = 0, opener = 0; i < count; i++) {
        if (until == i && i && is_other_arm(blocks, i))
            until = count;
        if (until == i && i && blocks[i].predecessors.count &&
            !(blocks[i].end == END_EXIT && blocks[i].guard == LOWER_NONE && blocks[i].ops.count < 2))
            blocks[i].joins = blocks[opener].opens_join = true;
        if (until <= i)
            opener = parted_until[i] ? blocks[i].dominator : i;
        until = MAX(until, parted_until[i]);
        blocks[i].may_diverge = i < until || blocks[i].function != blocks[0].function;
        bool parts = decides_by(spread, &blocks[i]) && blocks[i].end != END_EXIT;
        const uint32_t *successor = NULL;
        for (size_t j = 0; (parts || i < until) && (successor = ir_successor(&blocks[i], j)); j++)
            until = MAX(until, *successor);
    }
    free(parted_until);
}

// Where lanes have parted already, those that are together part and meet again on their own, if they do so by data that
// differs between them, and before the others come back.
static void find_inner_joins(IrUnit *unit, const bool *differs) {
    typedef struct Region {
        uint32_t opener, until;
    } Region;
    VEC(Region) open = {0};
    IrBlock *blocks = unit->blocks.items;
    for (uint32_t i = 0; i < unit->blocks.count; i++) {
        uint32_t opener = LOWER_NONE;
        while (open.count && open.items[open.count - 1].until == i)
            opener = open.items[--open.count].opener;
        if (opener != LOWER_NONE && blocks[i].may_diverge && !is_other_arm(blocks, i) &&
            blocks[opener].loop == blocks[i].loop && ir_dominates(&blocks[opener], &blocks[i]))
            blocks[i].joins = blocks[opener].opens_join = true;
        uint32_t until = 0, *successor = NULL;
        for (size_t j = 0; (successor = ir_successor(&blocks[i], j)); j++)
            until = MAX(until, *successor);
        for (size_t j = open.count; j-- && open.items[j].until < until;) {
            open.count = j + 1;
            open.items[j].until = until;
        }
        if (blocks[i].end == END_BRANCH && blocks[i].guard != LOWER_NONE && differs[blocks[i].guard] && until > i + 1)
            VEC_PUSH(&open, (Region){i, until});
    }
    VEC_FREE(&open);
}

static bool suits_uniform_pipe(const IrOp *op) {
    const PtxInstruction *instruction = &op->instruction;
    switch (instruction->opcode) {
    case PTX_OP_MOV:
        return ptx_types[instruction->types[0]].kind != PTX_KIND_FLOAT && instruction->types[0] != PTX_PRED;
    case PTX_OP_CVT:
        return ir_is_integer(instruction->types[0]) && ir_is_integer(instruction->types[1]);
    case PTX_OP_ADD:
    case PTX_OP_SUB:
    case PTX_OP_MUL:
    case PTX_OP_MAD:
    case PTX_OP_NEG:
    case PTX_OP_AND:
    case PTX_OP_OR:
    case PTX_OP_XOR:
    case PTX_OP_NOT:
    case PTX_OP_SHL:
    case PTX_OP_SHR:
    case PTX_OP_BFE:
    case PTX_OP_SELP:
    case PTX_OP_CVTA:
        return ir_is_integer(instruction->types[0]);
    default:
        return false;
    }
}

// The uniform pipe computes integers from uniform registers alone, where the whole warp is together. A comparison is
// left to the ALU, but passes uniformity on.
static void find_uniform_work(IrUnit *unit, Spread *spread) {
    bool has_pipe = unit->machine->has_uniform_pipe;
    VEC_EACH (block, &unit->blocks) {
        IR_EACH_OP (op, block) {
            bool computes =
                has_pipe && !block->may_diverge && (suits_uniform_pipe(op) || op->instruction.opcode == PTX_OP_SETP);
            if (!computes && !ir_reads_constant_bank(op))
                mark_results(spread, op);
        }
    }
    finish_spread(spread, false);
    VEC_EACH (block, &unit->blocks) {
        IR_EACH_OP (op, block) {
            op->on_uniform_pipe = has_pipe && (ir_reads_constant_bank(op) || suits_uniform_pipe(op));
            IR_EACH_DESTINATION (destination, op)
                op->on_uniform_pipe &= !spread->is_marked[destination->index];
        }
    }
    for (size_t i = 0; i < unit->registers.count; i++)
        unit->registers.items[i].takes_no_room = !spread->is_marked[i];
}

void lower_find_divergence(IrUnit *unit) {
    Spread spread = new_spread(unit);
    for (uint32_t i = 0; i < unit->registers.count; i++)
        if (unit->registers.items[i].is_pinned)
            mark(&spread, i);
    VEC_EACH (block, &unit->blocks) {
        IR_EACH_OP (op, block)
            if (differs_by_itself(op))
                mark_results(&spread, op);
    }
    finish_spread(&spread, true);
    bool changed = true, *differs = xcalloc(unit->registers.count, sizeof(bool));
    memcpy(differs, spread.is_marked, unit->registers.count);
    for (int sweep = 0; changed && sweep < MOST_SWEEPS; sweep++) {
        find_divergent_blocks(unit, &spread);
        VEC_EACH (block, &unit->blocks) {
            IR_EACH_OP (op, block) {
                IR_EACH_DESTINATION (destination, op)
                    if (block->may_diverge && !unit->registers.items[destination->index].is_single)
                        mark(&spread, destination->index);
            }
        }
        changed = finish_spread(&spread, true);
    }
    find_inner_joins(unit, differs);
    free(differs);
    for (size_t i = 0; i < unit->registers.count; i++)
        unit->registers.items[i].varies = spread.is_marked[i];
    find_uniform_work(unit, &spread);
    free_spread(&spread);
}

static bool is_mbarrier_wait(const IrOp *op) {
    return op->instruction.opcode == PTX_OP_MBARRIER_TRY_WAIT || op->instruction.opcode == PTX_OP_MBARRIER_TEST_WAIT;
}

static bool carries_nothing_over(const IrUnit *unit, const IrOp *op) {
    IR_EACH_DESTINATION (destination, op)
        if (!unit->registers.items[destination->index].is_single && !unit->registers.items[destination->index].is_local)
            return false;
    return true;
}

// Looks for a block that only waits, and goes back to its own start when the wait fails.
static bool mark_repeated_wait(const IrUnit *unit, uint32_t index) {
    const IrBlock *block = &unit->blocks.items[index];
    if (block->guard == LOWER_NONE ||
        (block->negated ? block->end != END_BRANCH || block->target != index : block->next != index))
        return false;
    IrOp *wait = NULL;
    IR_EACH_OP (op, block) {
        if (!wait && is_mbarrier_wait(op) && !ir_is_guarded(op) &&
            op->instruction.operands[0].kind == PTX_OPERAND_REGISTER && ir_destination(op) == block->guard)
            wait = op;
        else if (!ir_is_pure(op) || !carries_nothing_over(unit, op))
            return false;
    }
    if (wait)
        wait->flags |= OPERATION_ONLY_REPEATS;
    return wait;
}

static bool sees_other_threads(const IrOp *op) {
    const PtxInstruction *instruction = &op->instruction;
    if (instruction->opcode == PTX_OP_LD)
        return !ir_is_plain_load(op) || ptx_has(instruction, PTX_MOD_CG);
    return instruction->opcode == PTX_OP_ATOM || (is_mbarrier_wait(op) && !(op->flags & OPERATION_ONLY_REPEATS)) ||
           ir_reads_clock(op);
}

// After a fence any load sees them. What was seen may also travel through local memory and through calls.
static void mark_polled_values(const IrUnit *unit, Spread *spread) {
    VEC_EACH (block, &unit->blocks) {
        bool fenced = false;
        IR_EACH_OP (op, block) {
            PtxOpcode opcode = op->instruction.opcode;
            fenced |= (opcode == PTX_OP_MEMBAR || opcode == PTX_OP_FENCE) && !ptx_has(&op->instruction, PTX_MOD_PROXY);
            if (sees_other_threads(op) ||
                (fenced && opcode == PTX_OP_LD && op->instruction.spaces[0] != PTX_SPACE_PARAM))
                mark_results(spread, op);
        }
    }
    if (!finish_spread(spread, false))
        return;
    VEC_EACH (block, &unit->blocks) {
        IR_EACH_OP (op, block)
            if (op->instruction.opcode == PTX_OP_LD && differs_by_itself(op))
                mark_results(spread, op);
    }
    finish_spread(spread, false);
}

void lower_find_polling(IrUnit *unit) {
    uint32_t count = (uint32_t)unit->blocks.count;
    for (uint32_t i = 0; i < count; i++)
        unit->blocks.items[i].polls = mark_repeated_wait(unit, i);
    Spread spread = new_spread(unit);
    mark_polled_values(unit, &spread);
    uint32_t after_decision = 0; // one more than the last block that decided by a polled value
    for (uint32_t i = 0; i < count; i++) {
        IrBlock *block = &unit->blocks.items[i];
        if (decides_by(&spread, block))
            after_decision = i + 1;
        const uint32_t *successor = NULL;
        for (size_t j = 0; (successor = ir_successor(block, j)); j++)
            block->polls |= *successor < after_decision;
    }
    free_spread(&spread);
}
