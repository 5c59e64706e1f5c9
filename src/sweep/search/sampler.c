#include "sweep/search/sampler.h"

#include "base/shuffle.h"

#include <stdio.h>

// More than a grid may have, so that a space which can be listed is always exhausted.
enum { MOST_MISSES = 4 * STUDY_MAX_GRID_POINTS };

Sampler sampler_start(Study *study, size_t workload) {
    const StudyPlan *plan = study_plan(study);
    return (Sampler){study, &plan->workloads[workload], random_at((uint64_t)plan->search.seed + 1), 0};
}

bool sampler_next(Sampler *sampler, uint64_t *id) {
    const StudyWorkload *workload = sampler->workload;
    for (int misses = 0; sampler->position < workload->count; misses++) {
        *id = workload->first + shuffle_at(sampler->seed, workload->count, sampler->position++);
        if (study_keeps(sampler->study, *id))
            return true;
        if (misses == MOST_MISSES) {
            fprintf(stderr, "%s: `where` left out %d points of %s in a row, so no more are drawn; narrow the sweep\n",
                    study_plan(sampler->study)->path, MOST_MISSES, workload->name);
            sampler->position = workload->count;
        }
    }
    return false;
}
