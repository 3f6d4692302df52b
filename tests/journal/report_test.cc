// Sums and tables.
#include <random>

#include "journal/audit/csv.h"
#include "journal/audit/export/export.h"
#include "journal/audit/report/report.h"
#include "journal/reader/id_filter.h"
#include "tests/journal/forged_journal.h"

namespace warmgate::journal {
namespace {

using testing::HasSubstr;

// $3 a million tokens in, $15 out, $0.30 from the cache and $3.75 into it, times `factor`.
std::string pricesTimes(int factor) {
  return fmt::format("config_loaded 'prices':[{{'endpoint':'cloud','model':'big-*',"
                     "'usd_micros_per_million':{{'input':{},'output':{},'cache_read':{},"
                     "'cache_write':{}}}}}]",
                     3'000'000 * factor, 15'000'000 * factor, 300'000 * factor, 3'750'000 * factor);
}

std::string usage(int input, int output, int read, int written = 0) {
  return fmt::format("'usage':{{'input_tokens':{},'output_tokens':{},'cache_read_tokens':{},"
                     "'cache_write_tokens':{}}}",
                     input, output, read, written);
}

std::string began(std::string_view rid) {
  return fmt::format("call_began 'rid':'{}','arrival_ts_us':10", rid);
}

std::string ended(std::string_view rid, const std::string& more) {
  return fmt::format("call_ended 'rid':'{}','arrival_ts_us':10,'terminal':'ok','attempts':1,"
                     "'endpoint':'cloud','upstream_model':'big-1',{}",
                     rid, more);
}

std::string held(std::string_view rid, const std::string& more) {
  return fmt::format("prefix_held 'rid':'{}','endpoint':'cloud','ended':'answered',{}", rid, more);
}

class ReportTest : public JournalFixture {
protected:
  Report report(const std::vector<std::string>& records, const Selection& options = {}) {
    forge(dir_, records);
    return must(makeReport({dir_}, options));
  }

  const std::string prewarm_ =
      "prewarm_began 'warm_id':'w','endpoint':'cloud','upstream_model':'big-1','cause':'burst'";
  const std::string behind_prewarm_ = "'warmer':'prewarm','warm_id':'w'";
};

TEST_F(ReportTest, TheNetSavingIsWhatCallsSavedLessWhatPrewarmsCost) {
  const std::string saved = ",'arrival_ts_us':10,'tokens':8000,'estimated_usd_micros':21600";
  const Report found = report({
      pricesTimes(1),
      began("a"),
      began("b"),
      prewarm_,
      "prewarm_ended 'warm_id':'w','ended':'answered'",
      held("b", behind_prewarm_),
      ended("b", usage(10'100, 10, 10'000) + ",'gate':'held'"),
      "saving 'rid':'b'" + saved,
      held("a", behind_prewarm_ + ",'sent':{" + usage(10'000, 1, 2000, 8000) + "}"),
      ended("a", usage(12'000, 10, 11'000) + ",'gate':'held'"),
      "saving 'rid':'a'" + saved,
  });
  // The pre-warm cost 600 + 30,000 + 15.
  EXPECT_THAT(toJson(found), HasSubstr(R"("savings":{"tokens":16000,"net_tokens":8000,)"
                                       R"("estimated_usd_micros":43200,)"
                                       R"("net_estimated_usd_micros":12585,"unknown":0,)"
                                       R"("lower_bound":false})"));
  EXPECT_THAT(describe(found), HasSubstr("warming cost   $0.030615 estimated for 1\n"));
  EXPECT_THAT(describe(found), HasSubstr("net saving     8000 tokens; $0.012585 estimated\n"));
  EXPECT_THAT(describe(found), HasSubstr("95.0% of input tokens, in 2 of 2 calls"));
}

TEST_F(ReportTest, APrewarmThatNobodyUsedIsALoss) {
  const Report found = report(
      {pricesTimes(1), prewarm_, "prewarm_ended 'warm_id':'w','sent':{" + usage(1000, 0, 0) + "}"});
  EXPECT_THAT(describe(found), HasSubstr("-1000 tokens; -$0.003000 estimated"));
}

TEST_F(ReportTest, AHeldCallWhoseSavingIsNotKnownMakesTheSumALowerBound) {
  const Report found =
      report({ended("a", "'gate':'held'"), "saving 'rid':'a','arrival_ts_us':10,'tokens':5000",
              ended("b", "'gate':'held'"),
              "saving 'rid':'b','arrival_ts_us':10,'tokens':0,'lower_bound':true",
              ended("of-an-earlier-release", "'gate':'held'")});
  EXPECT_THAT(toJson(found),
              HasSubstr(R"({"tokens":5000,"net_tokens":5000,"unknown":2,"lower_bound":true})"));
  EXPECT_THAT(describe(found), HasSubstr("at least 5000 tokens; not known in full for 2"));
}

TEST_F(ReportTest, EstimatedBilledAndUnknownCostsStandApart) {
  const Report found = report({
      pricesTimes(1),
      began("old"),
      pricesTimes(10),
      began("new"),
      ended("old", usage(1000, 100, 0)),
      ended("new", usage(1000, 100, 0) + ",'billed_usd_micros':7"),
      ended("own-gpu", usage(5, 5, 0) + ",'endpoint':'gpu'"),
      ended("silent", "'status':200"),
      ended("refused", "'terminal':'refused','reason':'rate_limited','attempts':0"),
      "call_ended 'rid':'cut','terminal':'aborted','reason':'crash'",
      began("running"),
      prewarm_,
      "prewarm_ended 'warm_id':'w','sent':{'unknown':'crash'}",
      "records_dropped 'count':3",
  });
  const std::string text = describe(found);
  EXPECT_THAT(text, HasSubstr("$0.049500 estimated for 2; $0.000007 billed for 1; no prices for 1; "
                              "unknown for 2\n"));
  EXPECT_THAT(text, HasSubstr("warming cost   unknown for 1\n"));
  EXPECT_THAT(text, HasSubstr("6: 4 ok, 1 aborted, 1 refused\n"));
  EXPECT_THAT(text, HasSubstr("1 begun with no ending yet; 3 dropped from the journal"));
}

TEST_F(ReportTest, APeriodTakesItsStartAndNotItsEnd) {
  std::vector<std::string> records;
  for (const int arrival : {99, 100, 199, 200}) {
    records.push_back(ended("r", fmt::format("'arrival_ts_us':{0},'key':'k{0}',"
                                             "'waits_us':{{'engine_busy':{0}}}",
                                             arrival)));
  }
  Report found = report(records, {{100, 200}, {"key"}});
  EXPECT_EQ(found.total.calls, 2);
  EXPECT_EQ(found.total.waits["engine_busy"].total_us, 299);
  EXPECT_THAT(found.groups, testing::ElementsAre(testing::Key(GroupName{"k100"}),
                                                 testing::Key(GroupName{"k199"})));
}

TEST_F(ReportTest, ClientsCannotMakeGroupsWithoutBound) {
  std::vector<std::string> records;
  for (size_t i = 0; i < kMaxGroups + 5; ++i) {
    records.push_back(ended("r", fmt::format(R"('model':'\u001b{}')", i)));
  }
  Report found = report(records, {.by = {"model"}});
  EXPECT_EQ(found.groups.size(), kMaxGroups + 1);
  EXPECT_EQ(found.groups[{"(other)"}].calls, 5);
  EXPECT_THAT(describe(found) + toJson(found), testing::Not(HasSubstr("\x1b")));
}

TEST_F(ReportTest, RefusedModelsCannotCrowdOutServedOnes) {
  std::vector<std::string> records;
  for (size_t i = 0; i < kMaxGroups; ++i) {
    records.push_back(ended("r", fmt::format("'model':'{}','terminal':'refused'", i)));
  }
  records.push_back(ended("r", "'model':'real'"));
  EXPECT_TRUE(report(records, {.by = {"model"}}).groups.contains({"real"}));
}

TEST_F(ReportTest, ALongNameCannotPassForALineOfTheReport) {
  const std::string model = std::string(92, 'x') + " net saving     999 tokens";
  const Report found = report({ended("r", "'model':'" + model + "'")}, {.by = {"model"}});
  EXPECT_THAT(describe(found), testing::Not(HasSubstr("\n  net saving")));
}

// Eight files of one record, a week apart. Work from week 3 is still open when weeks 4 and 5 begin.
class PeriodTest : public JournalFixture {
protected:
  static constexpr int64_t kWeekUs = Duration(std::chrono::weeks(1)).count();
  static constexpr Period kPeriod{2 * kWeekUs + kWeekUs / 2, 3 * kWeekUs + kWeekUs / 2};

  PeriodTest() {
    std::filesystem::create_directory(dir_);
    for (int64_t week = 0; week < 8; ++week) {
      add(week, week * kWeekUs);
    }
  }

  void add(int64_t file, int64_t ts_us) const {
    std::ofstream(dir_ / fileName(file), std::ios::app)
        << fmt::format(R"({{"v":1,"seq":{},"prev":"p","run":"r","ts_us":{},"kind":"file_opened",)"
                       R"("open_since_seq":{}}})",
                       file, ts_us, file == 4 || file == 5 ? 3 : file)
        << '\n';
    EXPECT_TRUE(IdFilter::build(dir_ / fileName(file)));
  }

  std::string filesRead(const Period& period = kPeriod) const {
    std::string seqs;
    for (const auto& file : filesOf(period, files())) {
      seqs += std::to_string(firstSeqOf(file).value());
    }
    return seqs;
  }
};

TEST_F(PeriodTest, OnlyTheFilesAroundItAreRead) {
  EXPECT_EQ(filesRead(), "2345");
  EXPECT_EQ(filesRead({}), "01234567");
  EXPECT_EQ(must(makeReport({dir_}, {kPeriod})).flaws.seq_breaks, 0);
}

TEST_F(PeriodTest, AFileIsReadIfItsClockWasSetOrItsTimesAreNotKnown) {
  add(0, 3 * kWeekUs);
  add(7, 3 * kWeekUs);
  EXPECT_EQ(filesRead(), "023457");
  std::filesystem::remove(filterPath(files()[6]));
  EXPECT_EQ(filesRead(), "0234567");
}

TEST_F(PeriodTest, ALostFileIsNoticed) {
  for (const int64_t week : {2, 3, 4, 5}) {
    std::filesystem::remove(dir_ / fileName(week));
  }
  EXPECT_THAT(describe(must(makeReport({dir_}, {kPeriod}))),
              HasSubstr("missing at 1 break in seq"));
  EXPECT_EQ(must(exportSqlite({dir_}, dir_.parent_path() / "db")).flaws.seq_breaks, 1);
}

TEST(Histogram, PercentilesAreWithinOnePercent) {
  std::mt19937_64 random(1);
  for (const size_t count : {1, 2, 10, 1000}) {
    Histogram histogram;
    std::vector<int64_t> values;
    while (values.size() < count) {
      const uint64_t shift = 1 + random() % 63;
      histogram.add(values.emplace_back(random() >> shift));
    }
    std::ranges::sort(values);
    for (const int percent : {50, 90, 99, 100}) {
      const auto exact = static_cast<double>(values[(count * percent + 99) / 100 - 1]);
      EXPECT_NEAR(static_cast<double>(histogram.percentile(percent).value()), exact, exact / 100);
    }
  }
  EXPECT_EQ(Histogram().percentile(50), std::nullopt);
}

TEST(Csv, TextCannotBecomeAFormulaOrAnotherCell) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"a-b=c\\d", R"("a-b=c\d")"},
      {"=1+1", R"("'=1+1")"},
      {"+1", R"("'+1")"},
      {"-1", R"("'-1")"},
      {"@SUM(A1)", R"x("'@SUM(A1)")x"},
      {"  =1", R"("'  =1")"},
      {"\uFF1D1", "\"'\uFF1D1\""},
      {"a;=1", R"("a;'=1")"},
      {"a\",=1", R"("a"",=1")"},
      {"\t=1\r\n=2\x1b", R"("\x09=1\x0d\x0a=2\x1b")"},
  };
  for (const auto& [text, cell] : cases) {
    EXPECT_EQ(csvText(text), cell);
  }
}

} // namespace
} // namespace warmgate::journal
