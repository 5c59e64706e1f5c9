// The functions that CUDA gives to kernels: printf, assert, malloc and free.
#pragma once

#include "exec/heap.h"
#include "exec/print.h"

// A call's arguments are its sources, and any result its destination.
typedef struct RuntimeFunction {
    const char *name;
    unsigned argument_count;
    OpFunction *perform;
} RuntimeFunction;

// What a call instruction calls, or NULL.
const RuntimeFunction *runtime_function(const PtxModule *module, const PtxInstruction *call);
