#include "comm/clock.h"

#include <math.h>
#include <time.h>

// What waking up and polling takes from a worker on the same core.
static const double WAKE_SECONDS = 40e-6;
static const double LEAST_DOZE_SECONDS = 200e-6, MOST_DOZE_SECONDS = 10e-3;

static double read_clock(clockid_t clock) {
    struct timespec now;
    clock_gettime(clock, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

double clock_seconds(void) {
    return read_clock(CLOCK_MONOTONIC);
}

double clock_cpu_seconds(void) {
    return read_clock(CLOCK_THREAD_CPUTIME_ID);
}

// Dozes of d make the wait d / 2 longer and cost WAKE_SECONDS * wait / d, and this d makes the sum least.
void clock_doze(double wait_seconds) {
    double seconds = fmin(fmax(sqrt(2 * WAKE_SECONDS * wait_seconds), LEAST_DOZE_SECONDS), MOST_DOZE_SECONDS);
    nanosleep(&(struct timespec){.tv_nsec = (long)(1e9 * seconds)}, NULL);
}
