// The points that `sweep` spans: a product of axes, of which `variants` is a sum of further spaces.
#pragma once

#include "sweep/study/variables.h"

#define SPACE_MAX_POINTS ((uint64_t)1 << 62)

typedef struct Space Space;

typedef struct SpaceAxis {
    Location where;
    uint64_t count;

    uint32_t variable;
    const Setting *values; // of a list
    Cell first, step;      // of a range with a step

    const Space *variants;
    const uint64_t *variant_starts; // the step at which each begins
    size_t variant_count;
} SpaceAxis;

struct Space {
    SpaceAxis *axes;
    size_t axis_count;
    uint64_t count;
};

// Either sweep may be NULL. An axis of `own` replaces one of `shared` over the same key.
Space space_read(const Variables *variables, ConfigReader *reader, const ConfigNode *shared, const ConfigNode *own);

// Appends what the point with this index sets.
void space_assign(const Space *space, uint64_t index, Assignments *assignments);

// Of an axis that is not `variants`.
Setting space_axis_setting(const SpaceAxis *axis, uint64_t step);
bool space_axis_is_numeric(const SpaceAxis *axis);
