#include "gateway/admin/key_views.h"

#include <algorithm>
#include <set>

#include "config/base/wall_time.h"
#include "gateway/request/standing.h"

namespace warmgate::gateway {
namespace {

constexpr size_t kKeysInMetrics = 1000;
constexpr size_t kKeysInConsole = 100;

struct Series {
  std::string label;
  const UsageCounters* counters;
};

std::vector<const Tenant*> busiest(const Authenticator& tenants, size_t most) {
  const int32_t today = journal::dayOf(wallMicros());
  std::vector<std::tuple<int64_t, int64_t, const Tenant*>> ranked;
  for (const Tenant& tenant : tenants.all()) {
    const Amount spent = tenant.account->spent(journal::Per::Month, today);
    ranked.emplace_back(-spent.usd_nanos, -spent.tokens, &tenant);
  }
  std::vector<const Tenant*> first(std::min(most, ranked.size()));
  std::ranges::partial_sort(ranked, ranked.begin() + std::ssize(first));
  for (size_t i = 0; i < first.size(); ++i) {
    first[i] = std::get<const Tenant*>(ranked[i]);
  }
  return first;
}

// The config's text has no control characters, so JSON's escapes are also Prometheus's.
std::string labelOf(std::string_view name, std::string_view value) {
  return fmt::format("{}={}", name, quoteJson(value));
}

void writeCounters(Exposition& out, std::string_view of, const std::vector<Series>& all) {
  const auto family = [&](std::string_view name, std::string_view help, const auto& write) {
    const std::string full_name = fmt::format("{}_{}", of, name);
    out.family("counter", full_name, fmt::format("{}, by {}.", help, of));
    for (const Series& each : all) {
      write(*each.counters, [&](std::string_view more_labels, auto value) {
        out.labelled(fmt::format("{{{}{}}}", each.label, more_labels), value);
      });
    }
  };
  family("requests_total", "Calls that have ended", [](const UsageCounters& counters, auto add) {
    for (size_t i = 0; i < counters.calls.size(); ++i) {
      add("," + labelOf("terminal", name(static_cast<journal::Terminal>(i))),
          counters.calls[i].load());
    }
  });
  family("fallbacks_total", "Calls that have ended at a fallback",
         [](const UsageCounters& counters, auto add) { add("", counters.at_fallback.load()); });
  family("tokens_total", "Tokens that endpoints reported for calls",
         [](const UsageCounters& counters, auto add) {
           add(R"(,kind="input")", counters.input_tokens.load());
           add(R"(,kind="cache_read")", counters.hit_tokens.load());
           add(R"(,kind="output")", counters.output_tokens.load());
         });
  family("cost_usd_total", "What calls and pre-warms were charged",
         [](const UsageCounters& counters, auto add) {
           add("", static_cast<double>(counters.usd_nanos) / 1e9);
         });
}

void writeBudgets(Exposition& out, const std::vector<const Tenant*>& tenants) {
  const int32_t today = journal::dayOf(wallMicros());
  for (const bool is_limit : {true, false}) {
    out.family("gauge", is_limit ? "key_budget_limit" : "key_budget_spent",
               is_limit ? "A key's budget." : "What it has spent of that, at all gateways.");
    for (const Tenant* tenant : tenants) {
      if (const std::optional<config::Budget>& budget = tenant->settings.budget) {
        const int64_t amount =
            is_limit ? budget->limit : tenant->account->spent(budget->per, today).in(*budget);
        out.labelled(fmt::format(R"({{key="{}",unit="{}"}})", tenant->name(),
                                 budget->is_in_dollars ? "usd" : "tokens"),
                     static_cast<double>(amount) / (budget->is_in_dollars ? 1e9 : 1));
      }
    }
  }
}

} // namespace

std::string labelsOf(const config::Route& route) {
  return labelOf("route", route.model) +
         (route.variant ? "," + labelOf("variant", route.variant->name) : "");
}

void writeKeysAndRoutes(Exposition& out, const ConfigSnapshot& snapshot) {
  const std::vector<const Tenant*> tenants = busiest(snapshot.tenants, kKeysInMetrics);
  std::vector<Series> series;
  series.reserve(tenants.size());
  for (const Tenant* tenant : tenants) {
    series.push_back({labelOf("key", tenant->name()), &tenant->account->counters});
  }
  writeCounters(out, "key", series);
  writeBudgets(out, tenants);
  series.clear();
  std::set<std::string_view> models; // A repeated route is never used.
  for (const config::Route& route : snapshot.config.routes) {
    if (models.insert(route.id()).second) {
      series.push_back({labelsOf(route), snapshot.traitsOf(route).counters.get()});
    }
  }
  writeCounters(out, "route", series);
}

std::string keysJson(const ConfigSnapshot& snapshot) {
  JsonWriter json;
  json.integer("count", snapshot.tenants.all().size());
  json.list("keys", busiest(snapshot.tenants, kKeysInConsole), [&json](const Tenant* tenant) {
    const UsageCounters& counters = tenant->account->counters;
    writeUsage(json, *tenant);
    json.integer("calls", counters.allCalls());
    json.integer("refused", counters.calls[static_cast<size_t>(journal::Terminal::Refused)].load());
    json.integer("prompt_tokens", counters.counted_input_tokens.load());
    json.integer("hit_tokens", counters.hit_tokens.load());
  });
  return json.finish() + "\n";
}

} // namespace warmgate::gateway
