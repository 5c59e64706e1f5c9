#include "base/signals.h"

#include <signal.h>
#include <stddef.h>
#include <unistd.h>

// A process that has not stopped this long after SIGTERM or SIGINT is ended by SIGALRM. The journal survives that.
enum { GRACE_SECONDS = 20 };

// A handler can reach nothing but a global.
static volatile sig_atomic_t received; // NOLINT(cppcoreguidelines-avoid-non-const-global-variables)

static void note_signal(int number) {
    if (number != SIGUSR1 && (received == 0 || received == SIGUSR1))
        alarm(GRACE_SECONDS);
    if (number != SIGUSR1 || received == 0)
        received = number;
}

void signals_watch(void) {
    struct sigaction stop = {.sa_handler = note_signal, .sa_flags = SA_RESTART};
    sigfillset(&stop.sa_mask);
    sigaction(SIGUSR1, &stop, NULL);
    sigaction(SIGTERM, &stop, NULL);
    sigaction(SIGINT, &stop, NULL);

    // A file size limit then fails the write, which is reported like a full disk.
    struct sigaction ignore = {.sa_handler = SIG_IGN};
    sigaction(SIGXFSZ, &ignore, NULL);
}

int signals_received(void) {
    return received;
}
