#include "journal/format/spend.h"

#include <algorithm>
#include <chrono>

namespace warmgate::journal {
namespace {

// Small enough that no sum of two, and no negation, can overflow.
int64_t bounded(int64_t value) {
  constexpr int64_t kMost = INT64_MAX / 4;
  return std::clamp(value, -kMost, kMost);
}

int32_t firstOfMonth(int32_t day, int months_on) {
  const std::chrono::year_month_day date(std::chrono::sys_days{std::chrono::days(day)});
  const auto month = date.year() / date.month() + std::chrono::months(months_on);
  return static_cast<int32_t>(std::chrono::sys_days(month / 1).time_since_epoch().count());
}

} // namespace

Amount& Amount::operator+=(const Amount& more) {
  tokens = bounded(bounded(tokens) + bounded(more.tokens));
  usd_nanos = bounded(bounded(usd_nanos) + bounded(more.usd_nanos));
  return *this;
}

int32_t firstDayOf(Per per, int32_t day) {
  constexpr int32_t kEpochAfterMonday = 3;
  return per == Per::Day    ? day
         : per == Per::Week ? day - (day + kEpochAfterMonday) % 7
                            : firstOfMonth(day, 0);
}

int32_t endOf(Per per, int32_t day) {
  return per == Per::Month ? firstOfMonth(day, 1)
                           : firstDayOf(per, day) + (per == Per::Day ? 1 : 7);
}

void Spend::add(const Charge& charge) {
  for (const Per per : kPers) {
    add(Window{per, firstDayOf(per, charge.day), charge.amount});
  }
}

void Spend::add(const Window& window) {
  Window& one = windows_[2 * static_cast<size_t>(window.per)];
  Window& other = windows_[2 * static_cast<size_t>(window.per) + 1];
  Window& older = one.first_day <= other.first_day ? one : other;
  Window& newer = &older == &one ? other : one;
  Window& slot = newer.first_day == window.first_day ? newer : older;
  const Amount so_far = slot.first_day == window.first_day ? slot.amount : Amount();
  slot = {window.per, window.first_day, so_far + window.amount};
}

void Spend::add(const Spend& more) {
  more.forEachOpen(0, [this](const Window& window) { add(window); });
}

Amount Spend::in(Per per, int32_t day) const {
  const int32_t first_day = firstDayOf(per, day);
  const auto* found = std::ranges::find_if(windows_, [&](const Window& window) {
    return window.per == per && window.first_day == first_day;
  });
  return found != windows_.end() ? found->amount : Amount();
}

bool Spend::hasOpen(int32_t day) const {
  bool found = false;
  forEachOpen(day, [&found](const Window&) { found = true; });
  return found;
}

} // namespace warmgate::journal
