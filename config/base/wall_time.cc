#include "config/base/wall_time.h"

#include <chrono>
#include <optional>

#include <fmt/chrono.h>

#include "config/base/text.h"
#include "config/base/units.h"

namespace warmgate {
namespace {

namespace chrono = std::chrono;

constexpr int64_t kYear10000Us = 253'402'300'800'000'000;

// Takes the fields of a moment from left to right.
class Scanner {
public:
  explicit Scanner(std::string_view text) : rest_(text) {}

  bool take(std::string_view one_of) {
    const bool found = !rest_.empty() && one_of.find(rest_.front()) != std::string_view::npos;
    rest_.remove_prefix(found ? 1 : 0);
    return found;
  }

  int number(size_t digits, int most) {
    int value = 0;
    for (; digits > 0 && atDigit(); --digits, rest_.remove_prefix(1)) {
      value = 10 * value + (rest_.front() - '0');
    }
    valid_ = valid_ && digits == 0 && value <= most;
    return value;
  }

  Duration fraction() {
    Duration sum{};
    for (Duration unit = chrono::milliseconds(100); atDigit(); unit /= 10) {
      sum += number(1, 9) * unit;
    }
    return sum;
  }

  Duration hoursAndMinutes() {
    const chrono::hours hours(number(2, 23));
    take(":");
    return hours + chrono::minutes(number(2, 59));
  }

  bool succeeded() const { return valid_ && rest_.empty(); }

private:
  bool atDigit() const { return !rest_.empty() && config::isDigit(rest_.front()); }

  std::string_view rest_;
  bool valid_ = true;
};

std::optional<Duration> parseCalendar(std::string_view text) {
  Scanner in(text);
  const int year = in.number(4, 9999);
  const int month = in.take("-") ? in.number(2, 12) : 0;
  const int day = in.take("-") ? in.number(2, 31) : 1;
  Duration time{};
  if (in.take("Tt ")) {
    time = in.hoursAndMinutes();
    time += chrono::seconds(in.take(":") ? in.number(2, 59) : 0);
    time += in.take(".") ? in.fraction() : Duration();
    if (in.take("+")) {
      time -= in.hoursAndMinutes();
    } else if (in.take("-")) {
      time += in.hoursAndMinutes();
    } else {
      in.take("Zz");
    }
  }
  const chrono::year_month_day date = chrono::year(year) / month / day;
  if (!in.succeeded() || !date.ok()) {
    return std::nullopt;
  }
  return chrono::sys_days(date).time_since_epoch() + time;
}

} // namespace

int64_t wallMicros() {
  return chrono::duration_cast<Duration>(chrono::system_clock::now().time_since_epoch()).count();
}

std::string isoTime(int64_t epoch_us) {
  if (epoch_us < 0 || epoch_us >= kYear10000Us) {
    return "";
  }
  const std::time_t seconds = epoch_us / 1'000'000;
  return fmt::format("{:%FT%T}.{:03}Z", fmt::gmtime(seconds), epoch_us / 1000 % 1000);
}

Result<int64_t> parseDate(std::string_view text) {
  if (const auto since_epoch = parseCalendar(text)) {
    return since_epoch->count();
  }
  return fail(fmt::format("{} is not a date; write 2027-03-01 or 2027-03-01T12:00:00Z",
                          config::quote(text)));
}

Result<int64_t> parseMoment(std::string_view text, int64_t now_us) {
  text = config::trim(text);
  if (const auto since_epoch = parseCalendar(text)) {
    return since_epoch->count();
  }
  if (const auto ago = parseDuration(text)) {
    return now_us - ago->count();
  }
  return fail(fmt::format("{} is not a moment; write 2026-03, 2026-03-01, 2026-03-01T12:00:00Z, or "
                          "a time ago such as 30d",
                          config::quote(text)));
}

} // namespace warmgate
