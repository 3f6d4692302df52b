#pragma once

#include "tools/cli/flags.h"

// Each adds a command, or a family of them, with its flags.
namespace warmgate::cli {

void addJournal(Command app);
void addPreflight(Command app);
void addReload(Command app);
void addShellHelp(Command app);
void addSim(Command app);
void addTrial(Command app);

} // namespace warmgate::cli
