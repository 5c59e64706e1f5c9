// Turns SIGUSR1, SIGTERM and SIGINT into a request to stop in order.
#pragma once

// Call first in main, on every rank: until then these signals end the process.
void signals_watch(void);

// The number of the signal that asked this process to stop, or 0.
int signals_received(void);
