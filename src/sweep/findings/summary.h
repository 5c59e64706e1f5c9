// The ranking of a run's points, for the terminal.
#pragma once

#include "sweep/findings/view.h"

void summary_write(const Roster *roster, const View *view, Text *text);
