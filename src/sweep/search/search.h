// How points are chosen. A method is one file that defines a Search, and one line in search.c.
//
// Each workload has a search of its own. Results arrive in an order that depends on timing, and the points proposed
// must not: a method that learns waits for a fixed set of its earlier proposals before it makes the next.
#pragma once

#include "sweep/study/study.h"

typedef VEC(uint64_t) PointIds;

typedef struct Search {
    void *(*start)(Study *study, size_t workload);

    // Appends the ids, new and kept by `where`, that it can propose now. Called after `start` and after each
    // `observe`. The search is over when it proposes nothing and all that it proposed has been observed.
    void (*propose)(void *state, PointIds *ids);

    // Called once for each proposed id, with its row, simulated or reused. NULL for a method that does not learn;
    // only those can be split into shards.
    void (*observe)(void *state, uint64_t id, const Table *points, size_t row);

    void (*finish)(void *state);
} Search;

extern const Search search_grid, search_random, search_bayes, search_acta;

const Search *search_find(SearchMethod method);
