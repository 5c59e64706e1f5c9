// Explains a study's only point in plain words. It reads the tables alone, so a reused point gets the same words.
#pragma once

#include "base/table.h"
#include "base/text.h"

void summary_explain_point(const Tables *tables, Text *text);
