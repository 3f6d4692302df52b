#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <string>

#include "config/base/result.h"
#include "journal/format/chain.h"
#include "journal/format/encode.h"
#include "journal/writer/folder.h"
#include "journal/writer/writer.h"

namespace warmgate::journal {

// What a new run takes over from the one before.
struct Inheritance {
  Link link;
  OpenWork open;
  uint64_t torn_bytes = 0;
  std::string last_run;
  uint64_t noted_drops = 0; // What that run could not record.
  std::string drafts; // They follow `run_opened`: unrecorded drops, and the endings of `open`.
  // Set at a hot restart, where the open work goes on: by ticket, the `seq` of each beginning.
  std::optional<std::map<uint64_t, int64_t>> running;
  Ledger ledger;
};

// Finds where the chain ends, after setting a torn tail aside. It reads the last file, and after a
// crash those back to the oldest beginning that may lack its ending.
Result<Inheritance, OpenFailure> recover(const std::filesystem::path& dir, HashChain& chain,
                                         const Warn& warn);

// The endings that the calls and pre-warms of these runs lack, in a journal that is being written.
Result<std::string> draftCrashEndings(const std::filesystem::path& dir,
                                      const std::vector<std::string>& runs);

} // namespace warmgate::journal
