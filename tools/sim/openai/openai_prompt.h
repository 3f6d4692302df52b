#pragma once

#include <set>
#include <string_view>

#include "tools/sim/api/prompt.h"
#include "tools/sim/openai/openai_cache.h"

namespace warmgate::sim {

// Renders the messages of a chat, or the items of a response, to the job's prompt and cache plan.
// Both arguments, and every id that it is given, must outlive it.
class OpenAiPrompt {
public:
  OpenAiPrompt(const Json& body, Request& request);

  Result<void> addTools();
  // Text that can take no breakpoint, such as `instructions`, or an item as its JSON.
  void addPlainTurn(std::string_view role, std::string_view text);
  // `calls` is text that follows the content.
  Result<void> addMessage(std::string_view role, const Json& content, std::string_view calls = {});
  void expectResult(std::string_view call_id) { unanswered_.insert(call_id); }
  Result<void> addResult(std::string_view call_id, const Json& content);
  Result<void> checkAllAnswered() const;
  Result<void> finish();

private:
  Result<void> addPart(std::string_view role, const Json& part, std::string& pending);
  void noteEnd(std::string_view role);

  const Json& body_;
  Request& request_;
  Prompt prompt_;
  OpenAiBoundaries boundaries_;
  bool only_developers_yet_ = true;
  bool after_result_ = false;
  std::set<std::string_view> unanswered_;
};

} // namespace warmgate::sim
