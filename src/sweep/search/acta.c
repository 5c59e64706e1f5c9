// ACTA's one pick of tile and slots, for each combination of the other axes.
#include "sweep/study/acta.h"
#include "sweep/search/search.h"

typedef struct Picks {
    const ActaGroups *groups;
    size_t model, next;
} Picks;

static void *start(Study *study, size_t workload) {
    Picks *picks = xmalloc(sizeof *picks);
    *picks = (Picks){study_acta_groups(study, workload), (size_t)study_plan(study)->search.model, 0};
    return picks;
}

static void propose(void *state, PointIds *ids) {
    for (Picks *picks = state; picks->next < picks->groups->count; picks->next++)
        VEC_PUSH(ids, picks->groups->items[picks->next].picks[picks->model].id);
}

const Search search_acta = {.start = start, .propose = propose, .finish = free};
