// The hardware's dispatch, which launches the CTAs in the order of the grid. Its state is released with free.
#pragma once

#include <gpusim/policy.h>

typedef struct InOrder {
    const GpusimLaunch *launch;
    uint64_t next;
} InOrder;

void *in_order_create(const GpusimLaunch *launch);
uint64_t in_order_next(void *state, const GpusimSlot *slot);
