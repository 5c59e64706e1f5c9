// Does what a command line says.
#pragma once

#include "sweep/run.h"

// Called by every rank together, and returns the same status on each. The words follow the program's name, and end with
// NULL.
ExitStatus cli_run(const World *world, const char *const *words);
