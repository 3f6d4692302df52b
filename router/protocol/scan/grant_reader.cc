#include "router/protocol/scan/grant_reader.h"

#include <fmt/core.h>

#include "config/base/json_reader.h"
#include "config/base/text.h"

namespace warmgate::router {
namespace {

using Type = JsonWalker::Type;

constexpr size_t kMaxReferences = 4096;

std::string_view writtenText(JsonWalker::Value& value) {
  const std::string_view token = value.raw_json_token();
  return token.starts_with('"') ? token.substr(1, token.rfind('"') - 1) : "";
}

} // namespace

void ItemFields::see(JsonWalker::Member& member) {
  if (JsonWalker::is(member.value, Type::null)) {
    return;
  }
  if (member.key == "id") {
    id_ = writtenText(member.value);
    ++ids_;
  } else if (member.key == "type") {
    // Parsers disagree on which of two types counts.
    type_ = type_.empty() ? writtenText(member.value) : "item_reference";
  } else if (member.key == "container_id") {
    container_ = container_ ? "" : writtenText(member.value);
  } else if (member.key == "content" || member.key == "encrypted_content") {
    // The token of a list is its bracket, with any spaces after that.
    const std::string_view token = member.value.raw_json_token();
    has_content_ = has_content_ || !(token.starts_with('[') && *token.end() == ']');
  }
}

bool GrantReader::readReference(JsonWalker::Value& value) {
  if (JsonWalker::is(value, Type::string)) {
    std::string_view id;
    return json_.text(value, id) &&
           ((id.empty() && !json_.sawBrokenEscape()) || addReference({decodeText(id)}));
  }
  if (!JsonWalker::is(value, Type::object)) {
    return json_.skip(value);
  }
  return json_.members(value, [this](JsonWalker::Member& member) {
    const std::string key = config::lowerCase(member.key);
    return key == "id" || key == "previous_message_id" ? readReference(member.value)
                                                       : json_.skip(member.value);
  });
}

bool GrantReader::readItems(JsonWalker::Value& value) {
  return JsonWalker::is(value, Type::array)
             ? json_.elements(value, [this](JsonWalker::Value& item) { return readItem(item); })
             : json_.skip(value);
}

bool GrantReader::readItem(JsonWalker::Value& value) {
  if (!JsonWalker::is(value, Type::object)) {
    return json_.skip(value);
  }
  ItemFields item;
  return json_.members(value, [&](JsonWalker::Member& member) {
    item.see(member);
    return json_.skip(member.value);
  }) && add(item);
}

// A reference may leave out its type. OpenAI fetches reasoning with no content by its id too, and
// other servers take it as it is.
bool GrantReader::add(const ItemFields& item) {
  if (item.container_ && !addReference({std::string(*item.container_)})) {
    return false;
  }
  const bool is_reasoning = item.type_ == "reasoning";
  const bool is_reference = item.type_ == "item_reference" ||
                            item.type_.find('\\') != std::string_view::npos ||
                            ((item.type_.empty() || is_reasoning) && !item.has_content_);
  const bool is_plain = item.ids_ == 1 && item.id_.find('\\') == std::string_view::npos;
  return item.ids_ == 0 || !is_reference ||
         addReference({std::string(is_plain ? item.id_ : ""), is_reasoning && is_plain});
}

bool GrantReader::addReference(Reference reference) {
  out_.references.push_back(std::move(reference));
  out_.has_effects = true;
  return checkCount();
}

bool GrantReader::addFiles() {
  const bool is_read = readJson(json_.body(), [this](const JsonField& field) {
    const bool names_file = field.path.ends_with("file_id") || field.path.ends_with("file_ids");
    if (names_file && (field.text.starts_with("file_") || field.text.starts_with("cfile_")) &&
        out_.file_ids.size() <= kMaxReferences) {
      out_.file_ids.emplace_back(field.text);
    }
  });
  return is_read ? checkCount() : addReference({});
}

bool GrantReader::checkCount() {
  return out_.references.size() + out_.file_ids.size() <= kMaxReferences ||
         json_.reject(fmt::format("the body names over {} stored ids", kMaxReferences));
}

std::string GrantReader::objectOf(const JsonWalker::Member& member) const {
  return fmt::format("{{{}}}", Span{member.begin, json_.lastEnd()}.in(json_.body()));
}

bool GrantReader::addContainersIn(const JsonWalker::Member& tools) {
  bool good = true;
  const bool is_read = readJson(objectOf(tools), [&](const JsonField& field) {
    if (field.kind == JsonField::Kind::String &&
        (field.path == "tools.container" || field.path == "tools.environment.container_id")) {
      good = good && addReference({std::string(field.text)});
    }
  });
  return good && (is_read || addReference({}));
}

void GrantReader::addModelsIn(const JsonWalker::Member& member) {
  const std::string_view key = member.key;
  const bool holds_names = key == "models" || key == "lora_path" || key == "fallbacks";
  const bool hides_names = key == "lora" || key == "preset";
  const bool is_read = readJson(objectOf(member), [&](const JsonField& field) {
    const std::string path = config::lowerCase(field.path.substr(key.size()));
    if (hides_names || (key == "fallbacks" && path.empty() && field.text == "default")) {
      out_.addOtherModel("");
    } else if (field.kind == JsonField::Kind::String &&
               (path == ".model" || (holds_names && path.empty()))) {
      out_.addOtherModel(field.text);
    }
  });
  if (!is_read) {
    out_.addOtherModel("");
  }
}

} // namespace warmgate::router
