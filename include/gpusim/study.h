// Runs a study from a program of your own, and reads its points. Link with `pkg-config --libs gpusim-study`. Only one
// thread at a time may call these functions.
#pragma once

#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

// Does what gpusim_mpi does with these arguments, which end with NULL, and returns its exit status. It prints the same,
// and installs no signal handler.
//
// If the program has initialised MPI, every rank of MPI_COMM_WORLD calls it together, with no message of its own under
// way there. Otherwise this process does all the work.
int gpusim_run(const char *const *arguments);

// One row of /points in a results file.
typedef struct GpusimPoint GpusimPoint;

// Rows count from 0. Returns NULL past the last one, or after saying on standard error why the file cannot be read.
GpusimPoint *gpusim_point_read(const char *path, size_t row);
void gpusim_point_free(GpusimPoint *point);

// A column such as "time_ns" or "params.threads"; NaN if it is missing or holds text.
double gpusim_point_number(const GpusimPoint *point, const char *column);

// A column such as "status"; "" if it is missing or holds a number. The text holds until gpusim_point_free.
const char *gpusim_point_text(const GpusimPoint *point, const char *column);

#ifdef __cplusplus
}
#endif
