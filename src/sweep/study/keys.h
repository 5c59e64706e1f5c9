// The keys at the top of a config.
#pragma once

#include "base/key.h"
#include "config/reader.h"

// Keys that can differ between points, and so can be swept.
typedef struct KeySection {
    const char *title;
    const char *group; // or NULL for the top level
    KeyTable (*table)(void);
    size_t offset; // of its struct in SimSettings
} KeySection;

// NULL past the last one.
const KeySection *study_key_section(size_t index);

// The rest of the top level, and the groups within it.
const ConfigForm *study_form(void);
const ConfigForm *study_range_form(void);
const ConfigForm *study_objective_form(void);
KeyTable study_search_keys(void);
