// The files that a point saved. Its row is reused only while they are as it left them.
#pragma once

#include "sweep/study/study.h"

typedef struct HashText {
    char digits[33];
} HashText;

// As `xxhsum -H2` prints it.
HashText hash_text(StudyHash hash);

// Adds a row of TABLE_SAVES for each file that the point has just written.
void saves_record(const StudyPoint *point, Tables *result);

// `writers` counts the study's points that save to each path. A file that several write need only exist.
bool saves_intact(const Tables *result, const Map *writers);
