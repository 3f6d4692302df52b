#pragma once

#include <filesystem>
#include <vector>

#include "tools/trial/compare/compare.h"
#include "tools/trial/sweep/sweep.h"

// The `warmgate trial` commands. Each returns the exit status.
namespace warmgate::cli {

struct TrialArguments {
  trial::Options trial;
  bool json = false;
};

struct SweepArguments : TrialArguments {
  trial::SweepOptions sweep;
  std::filesystem::path config;
  bool spends = false;
};

struct ReconcileArguments {
  std::filesystem::path folder;
  std::vector<std::filesystem::path> journals;
  std::filesystem::path classes;
  bool json = false;
};

struct CompareArguments {
  trial::CompareOptions compare;
  bool json = false;
};

int runTrial(const TrialArguments& given);
int runReconcile(const ReconcileArguments& given);
int runSweep(const SweepArguments& given);
int runCompare(const CompareArguments& given);

} // namespace warmgate::cli
