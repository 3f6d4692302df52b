#pragma once

#include <filesystem>
#include <string>
#include <string_view>

#include "config/base/json.h"
#include "config/base/result.h"
#include "gateway/net/fd.h"

namespace warmgate::trial {

// Makes a folder that only its owner can read. One that exists is an error.
Result<void> makeFolder(const std::filesystem::path& path);

// The files of a trial that another command reads.
constexpr std::string_view kManifestFile = "manifest.json";
constexpr std::string_view kSummaryFile = "summary.json";
constexpr std::string_view kRequestsFile = "requests.jsonl";
constexpr std::string_view kWarmupFile = "warmup.jsonl";

// Writes a new file that only its owner can read.
Result<void> writeFile(const std::filesystem::path& path, std::string_view text);
Result<std::string> readFile(const std::filesystem::path& path);
Result<Json> readJsonFile(const std::filesystem::path& path);
// SHA-256, in hex.
Result<std::string> digestOfFile(const std::filesystem::path& path);

// A new file that only its owner can read, written in large pieces.
class OutputFile {
public:
  static Result<OutputFile> create(const std::filesystem::path& path);

  Result<void> append(std::string_view text);
  Result<void> flush();

private:
  OutputFile(std::filesystem::path path, net::Fd fd) : path_(std::move(path)), fd_(std::move(fd)) {}

  std::filesystem::path path_;
  net::Fd fd_;
  std::string pending_;
};

} // namespace warmgate::trial
