#include "sweep/host_use.h"

#include "base/file.h"
#include "comm/clock.h"
#include "sweep/columns.h"

#include <math.h>

enum { MOST_STATUS_BYTES = 1 << 20 };

HostClocks host_use_start(void) {
    return (HostClocks){clock_seconds(), clock_cpu_seconds()};
}

// getrusage would give the peak of the process that started this one, where that was higher.
static int64_t peak_bytes(void) {
    Text status = {0};
    file_read("/proc/self/status", MOST_STATUS_BYTES, &status);
    const char *line = strstr(text_string(&status), "VmHWM:");
    int64_t kibibytes = line ? strtoll(line + strlen("VmHWM:"), NULL, 10) : 0;
    VEC_FREE(&status);
    return kibibytes * 1024;
}

static HostUse own_use(HostClocks start, const Transport *transport) {
    double working = clock_cpu_seconds() - start.cpu - transport->wait_seconds, seconds = clock_seconds() - start.wall;
    return (HostUse){.seconds = seconds,
                     .simulate_seconds = working - transport->exchange_seconds,
                     .exchange_seconds = transport->exchange_seconds,
                     .wait_seconds = fmax(seconds - working, 0),
                     .mpi_bytes = (int64_t)transport->bytes_sent,
                     .peak_bytes = peak_bytes()};
}

HostUse host_use_gather(HostClocks start, Transport *transport) {
    HostUse own = own_use(start, transport), total = {.seconds = own.seconds, .ranks = transport->size};
    Bytes *all = transport_gather(transport, &own, sizeof own);
    for (int rank = 0; rank < transport->size; rank++) {
        const HostUse *use = (const HostUse *)all[rank].items;
        total.simulate_seconds += use->simulate_seconds;
        total.exchange_seconds += use->exchange_seconds;
        total.wait_seconds += use->wait_seconds;
        total.mpi_bytes += use->mpi_bytes;
        total.peak_bytes = MAX(total.peak_bytes, use->peak_bytes);
    }
    transport_free_all(transport, all);
    return total;
}

void host_use_report(const HostUse *use, Tables *result) {
    sweep_column_set(result, COLUMN_HOST_SECONDS, cell_real(use->seconds));
    sweep_column_set(result, COLUMN_HOST_RANKS, cell_integer(use->ranks));
    sweep_column_set(result, COLUMN_HOST_MPI_BYTES, cell_integer(use->mpi_bytes));
    sweep_column_set(result, COLUMN_HOST_SIMULATE, cell_real(use->simulate_seconds));
    sweep_column_set(result, COLUMN_HOST_EXCHANGE, cell_real(use->exchange_seconds));
    sweep_column_set(result, COLUMN_HOST_WAIT, cell_real(use->wait_seconds));
    sweep_column_set(result, COLUMN_HOST_PEAK_BYTES, cell_integer(use->peak_bytes));
}
