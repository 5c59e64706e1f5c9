// The host's time, and waiting without spinning: a blocking MPI call would use a whole core.
#pragma once

// Seconds since some fixed moment.
double clock_seconds(void);

// Seconds for which this thread has had a core. It is a system call, ten times as slow as clock_seconds.
double clock_cpu_seconds(void);

// Sleeps between two polls of a wait that is likely to last about that long.
void clock_doze(double wait_seconds);
