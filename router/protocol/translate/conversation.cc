#include "router/protocol/translate/conversation.h"

#include <algorithm>
#include <unordered_set>

#include <fmt/format.h>

#include "config/base/json.h"
#include "config/base/json_writer.h"
#include "config/base/text.h"
#include "router/hash.h"
#include "router/protocol/translate/tree.h"

namespace warmgate::router::translation {
namespace {

constexpr size_t kLongestName = 64;

// One result for each call of the turn, to be replaced by those that the client has sent.
Turn standInsFor(const Turn& assistant) {
  Turn results{Turn::Role::Results};
  for (const Part& call : assistant.parts) {
    if (call.kind == Part::Kind::Call) {
      results.parts.push_back({.kind = Part::Kind::Result,
                               .content = {{.text = "The tool gave no result."}},
                               .id = call.id});
    }
  }
  return results;
}

// No API takes a result without its call, so the user tells of it.
Turn toldByUser(Part result) {
  Turn turn{Turn::Role::User, {Part::of({.text = "The result of an earlier tool call:"})}};
  for (Content& content : result.content) {
    turn.parts.push_back(Part::of(std::move(content)));
  }
  turn.parts.back().marker = result.marker;
  return turn;
}

} // namespace

bool isPlainName(std::string_view name) {
  return !name.empty() && config::isAlphanumericOr(name, "_-");
}

bool isBlank(std::string_view text) {
  return text.find_first_not_of(" \t\r\n") == std::string_view::npos;
}

std::string ClientTool::upstreamName() const {
  std::string whole = in_namespace.empty() ? name : in_namespace + "__" + name;
  if (isPlainName(whole) && whole.size() <= kLongestName) {
    return whole;
  }
  const std::string ending = fmt::format("_{:08x}", static_cast<uint32_t>(openHash(whole)));
  // Its end tells a tool from the others of its namespace, so that part is kept.
  whole.erase(0, whole.size() - std::min(whole.size(), kLongestName - ending.size()));
  std::ranges::replace_if(
      whole,
      [](char c) {
        return !isPlainName({&c, 1});
      },
      '_');
  return whole + ending;
}

Turn& Conversation::turnFor(Turn::Role role) {
  const bool merges = role == Turn::Role::Assistant || role == Turn::Role::Results;
  return merges && !turns.empty() && turns.back().role == role ? turns.back()
                                                               : turns.emplace_back(Turn{role});
}

size_t Conversation::leadingSystemTurns() const {
  const auto is_system = [](const Turn& turn) { return turn.role == Turn::Role::System; };
  return std::ranges::find_if_not(turns, is_system) - turns.begin();
}

void Conversation::pairResults() {
  std::vector<Turn> paired;
  size_t results_at = 0;
  std::multimap<std::string, size_t> unanswered;
  for (Turn& turn : turns) {
    if (turn.role == Turn::Role::Results) {
      for (Part& result : turn.parts) {
        const auto call = unanswered.lower_bound(result.id);
        if (call == unanswered.end() || call->first != result.id) {
          paired.push_back(toldByUser(std::move(result)));
        } else {
          paired[results_at].parts[call->second] = std::move(result);
          unanswered.erase(call);
        }
      }
    } else if (!turn.parts.empty()) {
      paired.push_back(std::move(turn));
      if (paired.back().role != Turn::Role::Assistant) {
        continue;
      }
      unanswered.clear();
      Turn results = standInsFor(paired.back());
      for (size_t i = 0; i < results.parts.size(); ++i) {
        unanswered.emplace(results.parts[i].id, i);
      }
      results_at = paired.size();
      if (!results.parts.empty()) {
        paired.push_back(std::move(results));
      }
    }
  }
  turns = std::move(paired);
}

void Conversation::fitIds(size_t longest) {
  std::unordered_set<std::string> used;
  for (size_t at = 0; at < turns.size(); ++at) {
    size_t calls = 0;
    for (Part& call : turns[at].parts) {
      if (call.kind != Part::Kind::Call) {
        continue;
      }
      while (!isPlainName(call.id) || call.id.size() > longest || !used.insert(call.id).second) {
        call.id = fmt::format("call_{:016x}", openHash(call.id, used.size()));
      }
      turns[at + 1].parts[calls++].id = call.id;
    }
  }
}

std::string_view Conversation::commonEffort() const {
  if (effort == "none" || effort == "minimal") {
    return "low";
  }
  return effort == "xhigh" || effort == "max" ? "high" : std::string_view(effort);
}

std::string textOf(std::span<const Content> content) {
  std::string text;
  for (const Content& next : content) {
    if (next.kind == Content::Kind::Text) {
      text.append(text.empty() ? "" : "\n\n").append(next.text);
    }
  }
  return text;
}

std::string resultText(const Part& result) {
  return (result.is_error ? "Error: " : "") + textOf(result.content);
}

std::string argumentsOfInput(std::string_view input) {
  return fmt::format(R"({{"input":{}}})", quoteJson(input));
}

std::string inputOfArguments(std::string_view arguments) {
  Json parsed;
  return readTree(arguments, parsed) && parsed["input"].is(Json::Kind::String)
             ? parsed["input"].text
             : std::string(arguments);
}

std::string asObject(std::string_view arguments) {
  Json parsed;
  return readTree(isBlank(arguments) ? "{}" : arguments, parsed) && parsed.is(Json::Kind::Object)
             ? parsed.compact()
             : fmt::format(R"({{"invalid_json":{}}})", quoteJson(arguments));
}

} // namespace warmgate::router::translation
