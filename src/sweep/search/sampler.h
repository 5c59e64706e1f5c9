// A workload's points in an order that depends on the search's seed alone.
#pragma once

#include "sweep/study/study.h"

typedef struct Sampler {
    Study *study;
    const StudyWorkload *workload;
    uint64_t seed, position;
} Sampler;

Sampler sampler_start(Study *study, size_t workload);

// False once the space has run out, or `where` has left out so many in a row that looking further is hopeless.
bool sampler_next(Sampler *sampler, uint64_t *id);
