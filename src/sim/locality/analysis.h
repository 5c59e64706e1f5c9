// Puts a launch before the reuse analysis, with its arguments and the addresses of its buffers.
#pragma once

#include "advise/reuse.h"
#include "sim/host.h"

Reuse *analysis_of_launch(const Host *host, const DeviceLaunch *launch);
