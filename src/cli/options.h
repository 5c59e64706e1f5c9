// The command line.
#pragma once

#include "base/arena.h"
#include "base/diag.h"
#include "cli/rerun.h"

typedef enum CliAction {
    CLI_RUN,
    CLI_CHECK,
    CLI_SHOW_CONFIG,
    CLI_INSPECT,
    CLI_LIST,
    CLI_HELP,
    CLI_VERSION,
} CliAction;

typedef struct CliCommand {
    CliAction action;
    const char *config;
    const char *subject; // the argument of --inspect or --list
    VEC(const char *) overrides;
    SweepOptions sweep;
    Rerun rerun;
    Arena arena;
} CliCommand;

// The words end with NULL. Call cli_free whatever it returns.
bool cli_parse(const char *const *words, CliCommand *command, Diag *diag);
void cli_free(CliCommand *command);
void cli_help(Text *text);
