// --rerun: simulates one row of a results file again, from the config inside that file. For rank 0.
#pragma once

#include "sweep/run.h"
#include "sweep/study/study.h"

typedef struct Rerun {
    const char *path; // NULL unless the command is a rerun
    int row;
    bool has_row, is_trusted;
    Tables recorded;
} Rerun;

// In place of study_read. Also makes the options choose the row's point.
bool rerun_read(Rerun *rerun, Bytes *source, SweepOptions *options, Diag *diag);

// In place of study_check, since the other points' inputs need not be at hand.
bool rerun_check(const Rerun *rerun, Study *study, uint64_t id, Diag *diag);

// After the run: appends whether the new results are the recorded ones.
void rerun_compare(const Rerun *rerun, const Study *study, Text *text);
