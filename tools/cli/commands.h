#pragma once

#include "config/load.h"
#include "tools/cli/flags.h"

namespace warmgate::cli {

// Each of these adds a command, or a group of commands, with its flags.
void addCheck(Command app);
void addDemo(Command app);
void addJournal(Command app);
void addKey(Command app);
void addPreflight(Command app);
void addReload(Command app);
void addRestart(Command app);
void addServe(Command app);
void addShellHelp(Command app);
void addSim(Command app);
void addTrial(Command app);

void printProblems(const config::Problems& problems);

} // namespace warmgate::cli
