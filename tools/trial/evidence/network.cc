#include "tools/trial/evidence/network.h"

#include <algorithm>
#include <sstream>

#include <fmt/core.h>

#include "config/base/json_build.h"
#include "config/base/text.h"
#include "tools/trial/evidence/folder.h"

namespace warmgate::trial {
namespace {

constexpr double kSaturated = 0.8;
// An interface drops a few packets that were never meant for the client.
constexpr double kHarmlessLoss = 0.001;

std::istream& operator>>(std::istream& row, Interface::Direction& counts) {
  uint64_t unused = 0;
  return row >> counts.bytes >> counts.packets >> counts.errors >> counts.drops >> unused >>
         unused >> unused >> unused;
}

Json jsonOf(const Interface::Direction& counts) {
  return jsonObject({{"bytes", counts.bytes},
                     {"packets", counts.packets},
                     {"errors", counts.errors},
                     {"drops", counts.drops}});
}

double growth(uint64_t before, uint64_t after) {
  return static_cast<double>(after - std::min(before, after));
}

std::optional<std::string> limitOf(const Interface& link, std::string_view direction,
                                   const Interface::Direction& before,
                                   const Interface::Direction& after, Duration between) {
  const double lost = growth(before.errors + before.drops, after.errors + after.drops);
  if (lost > kHarmlessLoss * growth(before.packets, after.packets)) {
    return fmt::format("{} lost {} packets while {}", link.name, lost, direction);
  }
  const double megabits_per_s = growth(before.bytes, after.bytes) * 8e-6 / toSeconds(between);
  if (link.megabits_per_s &&
      megabits_per_s > kSaturated * static_cast<double>(*link.megabits_per_s)) {
    return fmt::format("{} was {} {:.0f} Mbit/s of its {}", link.name, direction, megabits_per_s,
                       *link.megabits_per_s);
  }
  return std::nullopt;
}

} // namespace

Interfaces parseInterfaces(std::string_view table) {
  Interfaces interfaces;
  std::istringstream lines{std::string(table)};
  for (std::string line; std::getline(lines, line);) {
    const size_t colon = line.rfind(':');
    Interface link{.name = std::string(config::trim(std::string_view(line).substr(0, colon)))};
    std::istringstream row(line.substr(colon + 1));
    if (colon != std::string::npos && row >> link.received >> link.sent) {
      interfaces.push_back(std::move(link));
    }
  }
  return interfaces;
}

Interfaces readInterfaces() {
  Interfaces interfaces = parseInterfaces(readFile("/proc/net/dev").value_or(""));
  for (Interface& link : interfaces) {
    std::istringstream speed(readFile("/sys/class/net/" + link.name + "/speed").value_or(""));
    if (int64_t megabits = 0; speed >> megabits && megabits > 0) {
      link.megabits_per_s = megabits;
    }
  }
  return interfaces;
}

Json jsonOf(const Interfaces& interfaces) {
  return jsonObject({{"interfaces", jsonList(interfaces, [](const Interface& link) {
                        return jsonObject({{"name", link.name},
                                           {"megabits_per_s", link.megabits_per_s},
                                           {"received", jsonOf(link.received)},
                                           {"sent", jsonOf(link.sent)}});
                      })}});
}

std::vector<std::string> networkLimits(const Interfaces& before, const Interfaces& after,
                                       Duration between, uint64_t prompt_bytes) {
  std::vector<std::string> limits;
  for (const Interface& link : after) {
    const auto earlier = std::ranges::find(before, link.name, &Interface::name);
    if (earlier == before.end() ||
        2 * growth(earlier->sent.bytes, link.sent.bytes) <= static_cast<double>(prompt_bytes)) {
      continue;
    }
    for (const auto& limit :
         {limitOf(link, "sending", earlier->sent, link.sent, between),
          limitOf(link, "receiving", earlier->received, link.received, between)}) {
      if (limit) {
        limits.push_back(*limit);
      }
    }
  }
  return limits;
}

} // namespace warmgate::trial
