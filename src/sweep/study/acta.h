// Applies ACTA to a workload that describes its `queues`.
#pragma once

#include "config/reader.h"
#include "gpusim/acta.h"
#include "sweep/study/study.h"

// Where no setting fits, it is the first point, and the reason says so.
typedef struct ActaPick {
    uint64_t id;
    GpusimActaChoice choice;
} ActaPick;

// The points that differ only in params.tile, params.slots and params.stationary_slots.
typedef struct ActaGroup {
    VEC(uint64_t) ids;
    VEC(GpusimActaSetting) settings;
    ActaPick picks[2]; // by GpusimActaModel
} ActaGroup;

typedef VEC(ActaGroup) ActaGroups;

// While loading a study whose method is acta: sweeps those params over ACTA's usual values, unless they are swept
// already or fixed by --set.
void study_acta_add_axes(Study *study, ConfigReader *reader, ConfigNode *workload, const char *const *overrides,
                         size_t override_count);

// Empty for a workload without queues. The study keeps them.
const ActaGroups *study_acta_groups(Study *study, size_t workload);
void study_acta_free(ActaGroups *groups);
