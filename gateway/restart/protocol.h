#pragma once

#include <filesystem>
#include <memory>
#include <string>

#include "gateway/net/local_channel.h"
#include "journal/writer/writer.h"

namespace warmgate::gateway {

// What the processes of a hot restart say to each other. It must suit the releases before and
// after.
//
//   new: kTakeOver     old: an offer in JSON, with the listening sockets; then the hashes' seed
//   new: kReady        old: where prompts went, as a cluster's message; then the journal's handover
//
// `warmgate restart` sends kRestart, and is answered in JSON once the restart has ended.
constexpr std::string_view kTakeOver = "take over, version 1";
constexpr std::string_view kReady = "ready";
constexpr std::string_view kRestart = "restart, version 1";
constexpr Duration kRestartPatience = std::chrono::seconds(10); // For each message that is due.

// A gateway is found by its journal's folder. Empty if there is no such folder.
std::string restartSocketOf(const std::filesystem::path& journal_dir);
// Absent if no gateway that can be trusted has this folder.
std::optional<net::LocalChannel> connectToGateway(const std::filesystem::path& journal_dir);

// The journal's records may take as long as its disk does. The old process names its `successor`.
std::unique_ptr<journal::Channel> forJournal(net::LocalChannel channel,
                                             std::optional<pid_t> successor = {});

} // namespace warmgate::gateway
