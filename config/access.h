#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "config/base/digest.h"
#include "config/base/units.h"

// Who may call, and how much.
namespace warmgate::config {

// A key or a token. Only its hash is kept.
struct Secret {
  Sha256 digest{};
  std::optional<int64_t> expires_us; // From the epoch.
  bool is_gone = false;              // Its file does not exist, so nothing matches it.

  bool hasExpiredBy(int64_t epoch_us) const { return expires_us && epoch_us >= *expires_us; }
  bool operator==(const Secret&) const = default;
};

// A budget's window of the calendar, in UTC. A week starts on Monday.
enum class Per : uint8_t { Day, Week, Month };

std::string_view name(Per per);

struct Budget {
  bool is_in_dollars = false;
  int64_t limit = 0; // In tokens, or in billionths of a dollar.
  Per per = Per::Month;

  bool operator==(const Budget&) const = default;
};

// What an application must present, and what it may then do.
struct ClientKey {
  std::string name;
  std::vector<Secret> secrets;     // Two during a rotation, and none if only a JWT can name it.
  std::vector<std::string> models; // Patterns. Empty allows all.
  std::optional<size_t> max_in_flight;
  std::optional<double> requests_per_second;
  std::optional<size_t> tokens_per_minute;
  std::optional<Budget> budget;
  int priority = 0;
  double weight = 1;
  std::optional<Duration> max_wait; // Overrides the route's.

  bool allows(std::string_view model) const;
  bool operator==(const ClientKey&) const = default;
};

struct AdminToken {
  std::string name;
  Secret secret;
  bool is_read_only = false;

  bool operator==(const AdminToken&) const = default;
};

} // namespace warmgate::config
