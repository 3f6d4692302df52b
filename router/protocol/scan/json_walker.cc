#include "router/protocol/scan/json_walker.h"

#include <fmt/core.h>

#include "config/base/text.h"

namespace warmgate::router {
namespace {

bool takeOneOf(std::string_view& text, std::string_view choices) {
  const bool found = !text.empty() && choices.find(text.front()) != std::string_view::npos;
  text.remove_prefix(found ? 1 : 0);
  return found;
}

bool takeDigits(std::string_view& text) {
  const size_t before = text.size();
  while (!text.empty() && config::isDigit(text.front())) {
    text.remove_prefix(1);
  }
  return text.size() < before;
}

// Any size or precision passes: the number is the endpoint's to read.
bool isNumber(std::string_view token) {
  takeOneOf(token, "-");
  return (takeOneOf(token, "0") || takeDigits(token)) &&
         (!takeOneOf(token, ".") || takeDigits(token)) &&
         (!takeOneOf(token, "eE") || (takeOneOf(token, "+-"), takeDigits(token))) && token.empty();
}

// Python writes the last three, and engines in Python read them.
bool isLiteral(std::string_view token) {
  return isNumber(token) || token == "true" || token == "false" || token == "null" ||
         token == "NaN" || token == "Infinity" || token == "-Infinity";
}

} // namespace

bool JsonWalker::openRoot(simdjson::ondemand::object& object) {
  const simdjson::error_code error = document_.get_object().get(object);
  if (error == simdjson::INCORRECT_TYPE) {
    return reject("the body must be a JSON object");
  }
  return error == simdjson::SUCCESS || reject("broken JSON: the body does not end with '}'");
}

bool JsonWalker::checkNothingFollows() {
  return document_.current_location().error() == simdjson::OUT_OF_BOUNDS ||
         rejectAt(last_end_, "more follows the object");
}

bool JsonWalker::literal(Value& value, std::string_view& token) {
  const Span span = tokenOf(value);
  token = span.in(parsed_);
  return isLiteral(token) || rejectAt(span.begin, "expected a value");
}

// NOLINTBEGIN(misc-no-recursion): `enter` bounds the depth
bool JsonWalker::walk(Value& value, TextBuffer* out) {
  using namespace std::string_view_literals;
  const auto emit = [out](auto... parts) __attribute__((always_inline)) {
    if (out != nullptr) {
      out->append(parts...);
    }
    return true;
  };
  std::string_view token;
  if (is(value, Type::string)) {
    return text(value, token) && emit("\""sv, token, "\","sv);
  }
  if (is(value, Type::object)) {
    const auto visit = [&](Member& member) {
      return member.isCacheMarker() ? readMarker(member)
                                    : emit("\""sv, member.key, "\":"sv) && walk(member.value, out);
    };
    return emit("{"sv) && members(value, visit) && emit("},"sv);
  }
  if (is(value, Type::array)) {
    const auto visit = [&](Value& element) { return walk(element, out); };
    return emit("["sv) && elements(value, visit) && emit("],"sv);
  }
  return literal(value, token) && emit(token, ","sv);
}

// A tool's schema or input may use the same name for something else.
bool JsonWalker::readMarker(Member& member) {
  ++marker_keys_seen_;
  TextBuffer flat;
  const bool good = flatten(member.value, flat);
  const auto has = [&flat](std::string_view text) { return config::contains(flat.view(), text); };
  if (member.key == marker_key_ && (has(R"("type":"ephemeral")") || has(R"("mode":"explicit")"))) {
    ++markers_seen_;
    marker_ = std::max(marker_, has(R"("ttl":"1h")") ? CacheControl::Hour : CacheControl::Usual);
  }
  return good;
}
// NOLINTEND(misc-no-recursion)

std::string_view JsonWalker::rewrite(Span escaped) {
  const auto canonical = canonicalText(escaped.in(body_.substr(shift_)), store_);
  broken_escape_ = broken_escape_ || !canonical;
  first_unusual_ = findUnusualEscape(parsed_, escaped.end);
  return canonical.value_or(std::string_view());
}

bool JsonWalker::leave() {
  --depth_;
  const char* next = nullptr;
  const bool more = document_.current_location().get(next) == simdjson::SUCCESS;
  last_end_ = backOverSpace(more ? placeOf(next) : parsed_.size());
  return true;
}

bool JsonWalker::rejectAsTooDeep() {
  return reject(fmt::format("the body nests deeper than {} levels", kMaxDepth));
}

bool JsonWalker::rejectSyntax() {
  return rejectAt(last_end_, "a comma, colon, quoted key or bracket is missing or misplaced");
}

bool JsonWalker::rejectAt(size_t offset, std::string_view cause) {
  return reject(fmt::format("broken JSON after byte {}: {}", shift_ + offset, cause));
}

bool JsonWalker::reject(std::string cause) {
  error_ = std::move(cause);
  return false;
}

} // namespace warmgate::router
