// What simulating a point took of the hosts: the host_* columns.
#pragma once

#include "base/table.h"
#include "base/transport.h"

typedef struct HostClocks {
    double wall, cpu;
} HostClocks;

// columns.def says what each means.
typedef struct HostUse {
    double seconds, simulate_seconds, exchange_seconds, wait_seconds;
    int64_t ranks, mpi_bytes, peak_bytes;
} HostUse;

HostClocks host_use_start(void);

// Called by every rank together, of a transport that has served this point alone.
HostUse host_use_gather(HostClocks start, Transport *transport);

void host_use_report(const HostUse *use, Tables *result);
