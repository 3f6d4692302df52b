#include "tools/trial/workloads/data_file.h"

#include <cerrno>
#include <cmath>
#include <fstream>
#include <system_error>

#include "config/base/units.h"
#include "config/source.h"

namespace warmgate::trial {
namespace {

constexpr size_t kMaxFileBytes = 256 * kMiB;
constexpr double kLargestExact = 0x1p53;

} // namespace

Result<std::string> readDataFile(const std::filesystem::path& path) {
  std::error_code error;
  const auto size = std::filesystem::file_size(path, error);
  if (error || size > kMaxFileBytes) {
    return fail(error ? error.message() : "it is larger than " + describeSize(kMaxFileBytes));
  }
  std::string bytes(size, '\0');
  if (!std::ifstream(path).read(bytes.data(), static_cast<std::streamsize>(size))) {
    return fail(std::generic_category().message(errno));
  }
  return config::textOfFile(bytes).map([](std::string_view text) { return std::string(text); });
}

Json unquoted(const Json& value) {
  return value.is(Json::Kind::String) ? Json::parse(value.text).value_or(Json()) : value;
}

std::optional<uint64_t> wholeNumber(const Json& written) {
  const Json value = unquoted(written);
  const double number = value.number().value_or(-1);
  const bool is_whole = number >= 0 && number < kLargestExact && number == std::floor(number);
  return is_whole ? static_cast<uint64_t>(number) : value.count();
}

} // namespace warmgate::trial
