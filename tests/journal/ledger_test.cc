#include "tests/journal/journal_fixture.h"

namespace warmgate::journal {
namespace {

int32_t dayOn(std::string_view date) {
  return dayOf(parseDate(date).value());
}

TEST(SpendTest, WindowsFollowTheCalendarInUtc) {
  const int32_t leap_day = dayOn("2028-02-29T23:59:59Z");
  EXPECT_EQ(firstDayOf(Per::Week, leap_day), dayOn("2028-02-28"));
  EXPECT_EQ(endOf(Per::Week, leap_day), dayOn("2028-03-06"));
  EXPECT_EQ(firstDayOf(Per::Month, leap_day), dayOn("2028-02-01"));
  EXPECT_EQ(endOf(Per::Month, leap_day), dayOn("2028-03-01"));
  EXPECT_EQ(endOf(Per::Month, dayOn("2026-12-31")), dayOn("2027-01-01"));
}

TEST(SpendTest, ALateCorrectionOrAWrongClockLeavesThePresentWindow) {
  const int32_t today = dayOn("2027-01-01");
  Spend spend;
  spend.add(Charge{today - 1, {100}});
  spend.add(Charge{today, {5}});
  spend.add(Charge{today - 1, {-40}});
  spend.add(Charge{today + 400, {7}});
  EXPECT_EQ(spend.in(Per::Day, today).tokens, 5);
  EXPECT_EQ(spend.in(Per::Week, today).tokens, 65);
  EXPECT_EQ(spend.in(Per::Month, today).tokens, 5);
}

class SpendRecoveryTest : public JournalFixture {
protected:
  static constexpr size_t kKeys = 2 * 256 + 1;

  void chargeAll() {
    const auto writer = open();
    for (size_t key = 0; key < kKeys; ++key) {
      const std::string name = std::to_string(key);
      const CallBegan call{.ids = {name, name}, .key = name, .charge = Charge{today_, {10, 20}}};
      writer->append(CallEnded{.began = call, .charge = Charge{today_, {-3, 5}}},
                     writer->append(call));
    }
  }

  void expectAllCharged() const {
    const Ledger ledger = must(Ledger::recover(files()));
    EXPECT_EQ(ledger.id, first_run_);
    ASSERT_EQ(ledger.own.size(), kKeys);
    for (const auto& [key, spend] : ledger.own) {
      EXPECT_EQ(spend.in(Per::Month, today_), (Amount{7, 25})) << key;
    }
  }

  const int32_t today_ = dayOf(wallMicros());
  std::string first_run_;
};

TEST_F(SpendRecoveryTest, TheLastFileHasAllOfIt) {
  settings_.rotate = 16 * kKiB;
  chargeAll();
  first_run_ = records().front().run();
  writeRun();
  while (files().size() > 1) {
    std::filesystem::remove(files().front());
  }
  expectAllCharged();
}

TEST_F(SpendRecoveryTest, ACheckpointThatACrashCutShortIsMadeUpFromTheFileBefore) {
  chargeAll();
  first_run_ = records().front().run();
  writeRun();
  const std::string text = contents(files().back());
  std::filesystem::resize_file(files().back(),
                               text.find('\n', text.find("\"kind\":\"spend\"")) + 50);
  expectAllCharged();
  writeRun();
  expectAllCharged();
}

} // namespace
} // namespace warmgate::journal
