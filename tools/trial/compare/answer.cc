#include "tools/trial/compare/answer.h"

#include <algorithm>
#include <cmath>

#include "config/base/json_build.h"
#include "gateway/http/sse_reader.h"
#include "tools/trial/chunk.h"

namespace warmgate::trial {
namespace {

using Token = Answer::Token;

bool hasIds(const Answer& answer) {
  return std::ranges::all_of(answer.tokens,
                             [](const Token& token) { return token.id.has_value(); });
}

std::string textOf(const Answer& answer) {
  std::string text;
  for (const Token& token : answer.tokens) {
    text += token.text;
  }
  return text;
}

size_t tokenAt(const Answer& answer, size_t offset) {
  size_t at = 0;
  for (; at < answer.tokens.size() && answer.tokens[at].text.size() <= offset; ++at) {
    offset -= answer.tokens[at].text.size();
  }
  return at;
}

} // namespace

Answer Answer::ofStream(std::string_view events, std::string_view secret) {
  Answer answer{.error = "no finish reason came"};
  http::SseReader reader;
  reader.feed(events);
  for (http::SseReader::Event event; reader.next(event);) {
    if (event.data.empty() || event.data == "[DONE]") {
      continue;
    }
    const auto chunk = Chunk::read(event.data, secret);
    if (!chunk) {
      answer.error = chunk.error();
      return answer;
    }
    const size_t first = answer.tokens.size();
    if (chunk->hasOutput()) {
      answer.tokens.push_back({std::string(chunk->text), std::nullopt, chunk->logprob});
    }
    for (size_t at = 0; at < chunk->token_ids.size(); ++at) {
      answer.tokens.resize(first + at + 1);
      answer.tokens.back().id = chunk->token_ids[at];
    }
    if (chunk->finish_reason) {
      answer.error = answer.tokens.empty() ? "no output came" : "";
    }
  }
  return answer;
}

Answer Answer::ofJson(const Json& json) {
  Answer answer{.error = json["error"].text, .gate = json["gate"].text};
  for (const Json& token : json["tokens"].items) {
    answer.tokens.push_back({token["text"].text, token["id"].count(), token["logprob"].number()});
  }
  return answer;
}

Json jsonOf(const Token& token) {
  return jsonObject({{"text", token.text}, {"id", token.id}, {"logprob", token.logprob}});
}

Json Answer::json() const {
  return jsonObject({{"error", error}, {"gate", gate}, {"tokens", jsonList(tokens, jsonOf)}});
}

std::optional<Parting> partingOf(const Answer& first, const Answer& second) {
  if (hasIds(first) && hasIds(second)) {
    const auto ends =
        std::ranges::mismatch(first.tokens, second.tokens, {}, &Token::id, &Token::id);
    if (ends.in1 != first.tokens.end() || ends.in2 != second.tokens.end()) {
      const auto at = static_cast<size_t>(ends.in1 - first.tokens.begin());
      return Parting{at, at};
    }
  }
  const std::string left = textOf(first);
  const std::string right = textOf(second);
  if (left == right) {
    return std::nullopt;
  }
  const auto offset = static_cast<size_t>(std::ranges::mismatch(left, right).in1 - left.begin());
  return Parting{tokenAt(first, offset), tokenAt(second, offset)};
}

std::optional<double> logprobGap(const Answer& first, const Answer& second) {
  std::optional<double> gap;
  for (size_t at = 0; at < std::min(first.tokens.size(), second.tokens.size()); ++at) {
    const Token& left = first.tokens[at];
    const Token& right = second.tokens[at];
    if (left.text != right.text || left.id != right.id) {
      break;
    }
    if (left.logprob && right.logprob) {
      gap = std::max(gap.value_or(0), std::abs(*left.logprob - *right.logprob));
    }
  }
  return gap;
}

} // namespace warmgate::trial
