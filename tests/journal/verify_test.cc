#include "tests/journal/forged_journal.h"

namespace warmgate::journal {
namespace {

namespace fs = std::filesystem;
using testing::HasSubstr;
using testing::StartsWith;
using Lines = std::vector<std::string>;

// Two files, of five lines each.
class VerifyTest : public JournalFixture {
protected:
  VerifyTest() {
    for (const char* rid : {"a", "b"}) {
      const auto writer = open();
      writer->append(ConfigLoaded{"abc"});
      writeCall(*writer, rid);
    }
    head_ = expectIntact().head;
    for (const ParsedRecord& record : records()) {
      lines_.emplace_back(record.line());
    }
  }

  void rewrite(const Lines& lines, std::string_view bom = "", std::string_view ending = "\n") {
    std::array files{std::ofstream(dir_ / fileName(0)), std::ofstream(dir_ / fileName(5))};
    for (size_t i = 0; i < lines.size(); ++i) {
      files[i < 5 ? 0 : 1] << (i == 0 || i == 5 ? bom : "") << lines[i] << ending;
    }
  }

  // The index of the line that is blamed.
  std::optional<size_t> blamed(const Lines& lines) {
    rewrite(lines);
    const auto fault = must(verify(dir_, head_)).fault;
    return fault ? std::optional(*firstSeqOf(fault->place.file) + fault->place.line - 1)
                 : std::nullopt;
  }

  std::string report(std::string_view head = {}) const {
    return describe(must(verify(dir_, head)));
  }

  std::string head_;
  Lines lines_;
};

TEST_F(VerifyTest, PrintsTheHeadAndHowEachRunEnded) {
  EXPECT_THAT(report(), StartsWith("intact: 10 records in 2 runs\nhead: " + head_ + "\nrun "));
  EXPECT_THAT(report(), testing::EndsWith(", durable: 5 records, closed cleanly\n"));
  EXPECT_THAT(toJson(expectIntact()),
              HasSubstr(R"("verdict":"intact","intact":true,"complete":true,"running":false,)"
                        R"("records":10,"runs":2,"head":")" +
                        head_));
}

TEST_F(VerifyTest, LocatesAChangeToAnyByteOfAnyLine) {
  for (size_t line = 0; line < lines_.size(); ++line) {
    for (size_t byte = 0; byte < lines_[line].size(); ++byte) {
      Lines changed = lines_;
      changed[line][byte] ^= 1;
      ASSERT_EQ(blamed(changed), line) << changed[line] << '\n' << report(head_);
    }
  }
}

TEST_F(VerifyTest, LocatesAnyLineThatIsRemovedRepeatedOrMoved) {
  for (size_t line = 0; line < lines_.size(); ++line) {
    Lines removed = lines_;
    removed.erase(removed.begin() + line);
    EXPECT_EQ(blamed(removed), std::min(line, removed.size() - 1));
    Lines repeated = lines_;
    repeated.insert(repeated.begin() + line, lines_[line]);
    EXPECT_EQ(blamed(repeated), line + 1);
    for (size_t later = line + 1; later < lines_.size(); ++later) {
      Lines moved = lines_;
      std::swap(moved[line], moved[later]);
      EXPECT_EQ(blamed(moved), line) << "with line " << later;
    }
  }
}

TEST_F(VerifyTest, AFileThatIsGoneWithoutARecordIsAFault) {
  fs::remove(files()[0]);
  EXPECT_THAT(report(),
              StartsWith("altered: 00000000000000000005.jsonl:1: seq is 5 where 0 was due"));
}

TEST_F(VerifyTest, OnlyAKeptHeadShowsThatTheEndWasCutOrAllWasRewritten) {
  writeRun();
  EXPECT_THAT(report(head_), HasSubstr("The given head is that of seq 9"));
  fs::remove(files()[2]);
  fs::remove(files()[1]);
  EXPECT_THAT(report(), StartsWith("intact"));
  EXPECT_THAT(report(head_),
              HasSubstr("0.jsonl:5: no line up to this last one has the given head"));
  writeRun();
  writeRun();
  EXPECT_THAT(report(head_), StartsWith("altered"));
  EXPECT_EQ(parseHead(" " + std::string(64, 'A') + "\r"), std::string(64, 'a'));
  EXPECT_THAT(errorOf(parseHead(head_.substr(1))), HasSubstr("64 hex digits"));
}

TEST_F(VerifyTest, ACopyThroughWindowsReadsAndIsNamed) {
  rewrite(lines_, "\xEF\xBB\xBF", "\r\n");
  EXPECT_THAT(report(head_), StartsWith("intact"));
  EXPECT_THAT(report(), HasSubstr("Lines end in CRLF, first at 00000000000000000000.jsonl:1"));
  EXPECT_THAT(report(), HasSubstr("(BOM) stands at 00000000000000000000.jsonl:1"));
  writeRun();
  EXPECT_EQ(expectIntact().records, 13);
  rewrite(lines_, "\xFF\xFE");
  EXPECT_THAT(report(), HasSubstr("0.jsonl:1: the file was saved as UTF-16"));
  rewrite(lines_, "", "\r");
  EXPECT_THAT(report(), HasSubstr("0.jsonl:1: the file's lines end in CR alone"));
}

TEST_F(VerifyTest, RefusesAnOverlongLineAndReadsOnAfterIt) {
  lines_[1] = std::string(3 * kMaxLineBytes, 'x');
  rewrite(lines_);
  EXPECT_THAT(report(), HasSubstr("0.jsonl:2: the line is longer than"));
  int read = 0;
  EXPECT_EQ(readRecords(files(), [&read](const ParsedRecord&) { return ++read > 0; }), 1);
  EXPECT_EQ(read, 9);
}

TEST_F(VerifyTest, ATornLineIsAFaultOnlyIfMoreFollows) {
  fs::resize_file(files()[1], fs::file_size(files()[1]) - 5);
  EXPECT_THAT(report(), StartsWith("incomplete: 9 records"));
  EXPECT_THAT(report(), HasSubstr("5.jsonl:5, is torn"));
  EXPECT_THAT(report(), HasSubstr("not closed"));
  fs::resize_file(files()[0], fs::file_size(files()[0]) - 5);
  EXPECT_THAT(report(), HasSubstr("altered: 00000000000000000000.jsonl:5: the line is cut short"));
}

TEST_F(VerifyTest, NoJournalIsAnError) {
  EXPECT_THAT(errorOf(verify(dir_ / "absent")), HasSubstr("No such file or directory"));
  EXPECT_THAT(errorOf(verify(dir_.parent_path())), HasSubstr("holds no journal"));
}

// Journals whose chains are sound, so that only what the records say can be at fault.
class LedgerTest : public JournalFixture {
protected:
  // The first line of the verdict on one run with these records.
  std::string judge(Lines records, int dropped = 0) {
    records.insert(records.begin(), "run_opened");
    records.push_back(
        fmt::format("run_closed 'rows_written':{},'rows_dropped':{}", records.size(), dropped));
    forge(dir_, records);
    const Verification found = must(verify(dir_));
    return found.fault ? fmt::format("{}: {}", found.fault->place.line, found.fault->cause)
                       : std::string(found.verdict());
  }

  const std::string began_ = "call_began 'rid':'r-1','arrival_ts_us':0";
  const std::string ended_ =
      "call_ended 'rid':'r-1','arrival_ts_us':0,'total_us':30,'phases_us':{'wait':10,'relay':20}";
  const std::string prewarm_ = "prewarm_began 'warm_id':'r-w1'";
  const std::string prewarm_ended_ = "prewarm_ended 'warm_id':'r-w1'";
  const std::string cost_ = "prefix_held 'rid':'r-1','warm_id':'r-w1','sent':{}";
  const std::string drop_ = "records_dropped 'count':1";
};

TEST_F(LedgerTest, EachCallEndsOnce) {
  EXPECT_EQ(judge({began_, "new_kind 'more':[1.5,{}]", ended_}), "intact");
  EXPECT_THAT(judge({began_}),
              StartsWith("3: the run closes without an ending for call r-1 (seq 1)"));
  EXPECT_THAT(judge({ended_}), StartsWith("2: call r-1 has no beginning"));
  EXPECT_EQ(judge({began_, began_}), "3: call r-1 begins a second time");
  EXPECT_EQ(judge({began_, ended_, began_, ended_}), "4: call r-1 begins a second time");
  EXPECT_EQ(judge({drop_, began_, ended_, ended_}, 1), "5: call r-1 ends a second time");
  EXPECT_EQ(judge({began_, ended_, "attempt_failed 'rid':'r-1'"}),
            "4: call r-1 has a record after its ending");
}

TEST_F(LedgerTest, EachPrewarmHasOneEndingAndOneCost) {
  const std::string both = prewarm_ended_ + ",'sent':{}";
  EXPECT_EQ(judge({prewarm_, both}), "intact");
  EXPECT_EQ(judge({began_, prewarm_, cost_, prewarm_ended_, ended_}), "intact");
  EXPECT_THAT(judge({prewarm_, prewarm_ended_}), HasSubstr("without a `sent` for pre-warm r-w1"));
  EXPECT_THAT(judge({prewarm_}), HasSubstr("without an ending for pre-warm r-w1"));
  EXPECT_EQ(judge({began_, prewarm_, both, cost_}), "5: pre-warm r-w1 has a second `sent`");
  EXPECT_EQ(judge({began_, prewarm_, cost_, both}), "5: pre-warm r-w1 has a second `sent`");
  EXPECT_EQ(judge({prewarm_, prewarm_ended_, both}), "4: pre-warm r-w1 ends a second time");
}

TEST_F(LedgerTest, ACountedDropExplainsOneMissingRecord) {
  EXPECT_EQ(judge({drop_, ended_}, 1), "incomplete");
  EXPECT_EQ(judge({began_, drop_}, 1), "incomplete");
  EXPECT_THAT(judge({prewarm_, drop_, ended_}, 1), HasSubstr("no counted drop explains that"));
}

TEST_F(LedgerTest, ARunsCountsMustBeRight) {
  EXPECT_THAT(judge({drop_}), StartsWith("3: rows_dropped is not 1"));
  EXPECT_THAT(judge({"run_closed 'rows_written':2,'rows_dropped':0"}),
              StartsWith("2: rows_written is not 1"));
  EXPECT_EQ(judge({"run_closed 'rows_written':1,'rows_dropped':0"}), "3: run r is not open");
}

TEST_F(LedgerTest, ACallsTimesMustAgree) {
  const auto with = [this](const std::string& more) {
    return judge({began_, ended_ + ',' + more});
  };
  const std::string streamed = "'ttft_us':10,'usage':{'output_tokens':4}";
  EXPECT_EQ(with(streamed + ",'tpot_us':6,'waits_us':{'a':10}"), "intact");
  EXPECT_THAT(with(streamed + ",'tpot_us':5"), HasSubstr("tpot_us is not 6"));
  EXPECT_THAT(with(streamed), HasSubstr("tpot_us is not 6"));
  EXPECT_THAT(with("'tpot_us':6"), HasSubstr("tpot_us stands without"));
  EXPECT_THAT(with("'ttft_us':31"), HasSubstr("ttft_us does not lie between"));
  EXPECT_THAT(with("'total_us':31"), HasSubstr("phases_us"));
  EXPECT_THAT(with("'phases_us':{'a':-1,'b':31}"), HasSubstr("phases_us"));
  EXPECT_THAT(with("'waits_us':{'a':9223372036854775807,'b':9223372036854775807}"),
              HasSubstr("waits_us"));
  EXPECT_THAT(with("'arrival_ts_us':1"), HasSubstr("another arrival_ts_us"));
  EXPECT_EQ(with("'ts_us':-3600000000"), "intact");
  EXPECT_THAT(describe(expectIntact()), HasSubstr("The wall clock was set during 1 of the calls"));
}

} // namespace
} // namespace warmgate::journal
