#include "sweep/search/search.h"

static const Search *const searches[] = {
    [SEARCH_GRID] = &search_grid,
    [SEARCH_RANDOM] = &search_random,
    [SEARCH_BAYES] = &search_bayes,
    [SEARCH_ACTA] = &search_acta,
};

const Search *search_find(SearchMethod method) {
    return searches[method];
}
