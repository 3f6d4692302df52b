#include "journal/audit/misses/miss_report.h"

#include "journal/audit/misses/miss_wording.h"

namespace warmgate::journal {
namespace {

constexpr int64_t kStretchBytes = 1024;

void addMiss(MissTally& tally, Field miss, std::optional<Micros> price_of_each) {
  tally.all.add(amountOf(miss["tokens"]).value_or(0), price_of_each);
  forEachCause(miss, [&](std::string_view cause, int64_t tokens) {
    const bool is_known = std::ranges::count(kMissCauses, cause) > 0;
    tally.causes[std::string(is_known ? cause : kOther)].add(tokens, price_of_each);
  });
}

} // namespace

void Missed::add(int64_t more_tokens, std::optional<Micros> price_of_each) {
  ++calls;
  addTo(tokens, more_tokens);
  if (price_of_each) {
    cost = cost.value_or(0) + *price_of_each * more_tokens;
  }
}

MissReport::MissReport(Selection chosen) : selection(std::move(chosen)) {
  if (!selection.by.empty()) {
    breakdowns.push_back({{.by = selection.by}});
    return;
  }
  for (const char* facet : {"key", "model", "session"}) {
    breakdowns.push_back({{.by = {facet}}});
  }
}

void MissReport::add(const ParsedRecord& record) {
  if (record.kind() == "config_loaded") {
    prices_ = record["part"] ? std::move(prices_) : PriceList();
    prices_.add(record);
  } else if (record.kind() == "call_ended" && selection.groupOf(record)) {
    addCall(record);
  } else if (record.kind() == "prewarm_began" &&
             record["cause"].text() == name(PrewarmCause::Renew)) {
    has_renewals = has_renewals || selection.period.contains(record.timestamp());
  }
}

void MissReport::addCall(const ParsedRecord& call) {
  const Cost cost = costIn(call.root());
  const Usage billed = usageIn(call["estimated_usage"]).value_or(cost.usage);
  const std::optional<Tariff> tariff =
      prices_.at(call["endpoint"].text())(call["upstream_model"].text());
  addTo(input_tokens, billed.input_tokens);
  curve.add(call["reuse"], usageIn(call["prefill_usage"]).value_or(cost.usage));
  bills.add(call["reuse"], cost.usage, cost.cache_ttl, tariff);
  const Field miss = call["miss"];
  const int64_t tokens = amountOf(miss["tokens"]).value_or(0);
  if (tokens == 0) {
    return;
  }
  std::optional<Micros> each = priceOfMiss(tokens, billed, cost.cache_ttl, tariff);
  each = each ? std::optional(*each / tokens) : std::nullopt;
  addTo(believed_tokens, miss["belief"].isTrue() ? tokens : 0);
  addMiss(total, miss, each);
  for (auto& [by, groups] : breakdowns) {
    addMiss(groupIn(groups, by, by.groupOf(call).value_or(GroupName())), miss, each);
  }
  forEachCause(miss, [&](std::string_view cause, int64_t changed) {
    const bool is_unmarked = miss["edit"].text() == name(MissCause::Unmarked);
    if (cause == name(is_unmarked ? MissCause::Unmarked : MissCause::Changed)) {
      addEdit(call, changed, each);
    }
  });
}

void MissReport::addEdit(const ParsedRecord& call, int64_t tokens,
                         std::optional<Micros> price_of_each) {
  const std::optional<Edit> edit = editIn(call["miss"]);
  if (!edit) {
    return;
  }
  EditPlace place{
      std::string(call["key"].text()), std::string(call["model"].text()), edit->part, edit->kind,
      edit->message.value_or(0),       edit->offset / kStretchBytes};
  if (edits.size() >= kMaxGroups && !edits.contains(place)) {
    return;
  }
  RecurringEdit& known = edits[std::move(place)];
  known.missed.add(tokens, price_of_each);
  // The example is the latest of those that are located most closely.
  if (known.missed.calls == 1 || edit->span <= known.edit.span) {
    known.edit = *edit;
    known.client_rid = call["client_rid"].text();
    known.rid = call["rid"].text();
  }
}

std::map<EditPlace, RecurringEdit> MissReport::recurringEdits() const {
  std::multimap<int64_t, const std::pair<const EditPlace, RecurringEdit>*, std::greater<>>
      by_tokens;
  for (const auto& entry : edits) {
    by_tokens.emplace(entry.second.missed.tokens, &entry);
  }
  std::map<EditPlace, RecurringEdit> merged;
  for (const auto& [tokens, entry] : by_tokens) {
    auto [place, edit] = std::pair<EditPlace, RecurringEdit>(*entry);
    if (place.part == Edit::Part::Messages && edit.missed.calls == 1) {
      place.message = place.stretch = EditPlace::kAnywhere;
    }
    if (const auto [known, is_new] = merged.emplace(place, edit); !is_new) {
      known->second.missed.add(
          tokens, edit.missed.cost ? std::optional(*edit.missed.cost / std::max<int64_t>(tokens, 1))
                                   : std::nullopt);
    }
  }
  return merged;
}

Result<MissReport> makeMissReport(const Paths& dirs, const Selection& selection) {
  MissReport report(selection);
  for (const std::filesystem::path& dir : dirs) {
    const auto flaws = journalFiles(dir).and_then([&](const Paths& files) {
      return readInOrder(files, filesOf(selection.period, files),
                         [&report](const ParsedRecord& record) {
                           report.add(record);
                           return true;
                         });
    });
    if (!flaws) {
      return fail(flaws.error());
    }
    report.flaws.add(*flaws);
  }
  return report;
}

} // namespace warmgate::journal
