#include "router/protocol/translate/request_reader.h"

#include <algorithm>

#include <fmt/format.h>

#include "config/base/json_build.h"
#include "config/base/text.h"

namespace warmgate::router::translation {
namespace {

constexpr size_t kMostQuotedBytes = 64;
constexpr std::string_view kNoParameters = R"({"type":"object","properties":{}})";
constexpr std::string_view kCustomParameters =
    R"({"type":"object","properties":{"input":{"type":"string",)"
    R"("description":"The tool's whole input, as plain text."}},"required":["input"]})";

// A function cannot enforce a custom tool's grammar, but its model can read it.
std::string grammarOf(const Json& format) {
  const Json& grammar = format["grammar"].isNull() ? format : format["grammar"];
  return grammar["definition"].text.empty()
             ? ""
             : fmt::format("\n\nIts `input` must follow this {} grammar:\n{}",
                           grammar["syntax"].text, grammar["definition"].text);
}

// Anthropic takes a schema for the output only if its objects allow no other members. What fits the
// closed schema fits the client's too.
// NOLINTNEXTLINE(misc-no-recursion): the tree's depth is bounded
void closeObjects(Json& schema) {
  std::ranges::for_each(schema.items, closeObjects);
  if (schema["type"].text == "object" && !schema["properties"].isNull() &&
      schema["additionalProperties"].isNull()) {
    addMembers(schema, {{"additionalProperties", false}});
  }
}

} // namespace

Result<Conversation, Untranslatable> RequestReader::read(const Json& body) {
  for (const Json& member : body.items) {
    if (!member.isNull() && !readCommonSetting(member) && !readSetting(member)) {
      refuse(config::printable(std::string_view(member.key).substr(0, kMostQuotedBytes)));
    }
  }
  readPrompt(body);
  if (fault_) {
    return fail(std::move(*fault_));
  }
  return std::move(out_);
}

bool RequestReader::readCommonSetting(const Json& member) {
  const std::string& key = member.key;
  const bool is_for_openai = form_.is_hosted && form_.api != Api::Messages;
  if (key == "model") {
    out_.reply.model = member.text;
  } else if (key == "stream") {
    out_.reply.streams = member.isTrue();
  } else if (key == "temperature" || key == "top_p") {
    // At a provider 1 is the default, and some models refuse to be told it.
    const bool is_default = form_.is_hosted && member.number() == 1;
    (key == "top_p" ? out_.top_p : out_.temperature) = is_default ? "" : member.compact();
    if (isForAnthropic() && member.number() > 1) {
      refuse(key, "above 1");
    } else if (isForAnthropic() && !out_.top_p.empty() && !out_.temperature.empty()) {
      refuse("top_p", "beside a temperature");
    }
  } else if (key == "cache_control") {
    out_.added_marker = member["ttl"].text == "1h" ? Marker::Hour : Marker::Usual;
  } else if (key == "top_k" && !is_for_openai) {
    out_.top_k = member.compact();
  } else if (key == "cache_salt") {
    out_.cache_salt = form_.is_hosted ? "" : member.compact();
  } else if (key == "parallel_tool_calls") {
    out_.calls_one_at_a_time = !member.isTrue();
  } else {
    // The first is read with the prompt. The rest are hints that leave the answer as it is.
    return isAmong(key, {"tools", "metadata", "service_tier", "store", "user", "safety_identifier",
                         "prompt_cache_key", "prompt_cache_retention"}) ||
           (key == "prompt_cache_options" && !member["prewarm"].isTrue());
  }
  return true;
}

void RequestReader::refuse(std::string_view key, std::string_view what) {
  if (fault_) {
    return;
  }
  std::string field;
  for (const auto& [list, index] : place_) {
    field += fmt::format("{}{}[{}]", field.empty() ? "" : ".", list, index);
  }
  field.append(field.empty() || key.empty() ? "" : ".").append(key);
  fault_ = {std::move(field), std::string(what), form_.api};
}

void RequestReader::refuseType(const Json& value) {
  refuse("", "of type " + config::quote(value["type"].text));
}

void RequestReader::each(const Json& parent, std::string_view key, const Visit& visit) {
  const Json& list = parent[key];
  if (!list.is(Json::Kind::Array) && !list.isNull()) {
    refuse(key, "not a list");
  }
  for (size_t i = 0; !fault_ && i < list.items.size(); ++i) {
    place_.emplace_back(key, i);
    visit(list.items[i]);
    place_.pop_back();
  }
}

void RequestReader::eachPart(const Json& parent, std::string_view key, const Visit& visit) {
  if (const Json& parts = parent[key]; parts.is(Json::Kind::String)) {
    Json part = jsonObject({{"type", "text"}, {"text", ""}});
    part.items.back().text = parts.text;
    visit(part);
  } else {
    each(parent, key, visit);
  }
}

const std::string& RequestReader::text(const Json& parent, std::string_view key) {
  const Json& value = parent[key];
  if (!value.is(Json::Kind::String) && !value.isNull()) {
    refuse(key, "not a string");
  }
  return value.text;
}

bool RequestReader::isAmong(std::string_view name, Names names) {
  return std::ranges::find(names, name) != names.end();
}

Marker RequestReader::markerOf(const Json& holder) {
  if (holder["cache_control"].isNull() && holder["prompt_cache_breakpoint"].isNull()) {
    return Marker::None;
  }
  return holder["cache_control"]["ttl"].text == "1h" ? Marker::Hour : Marker::Usual;
}

void RequestReader::readLimit(const Json& member) {
  out_.max_output_tokens = member.count();
  if (!out_.max_output_tokens) {
    refuse(member.key, "not a count");
  }
}

void RequestReader::readStops(const Json& member) {
  std::vector<std::string>& stops = out_.reply.stops;
  for (const Json& stop : member.is(Json::Kind::Array) ? member.items : std::vector{member}) {
    stop.is(Json::Kind::String) ? stops.push_back(stop.text) : refuse(member.key, "not text");
  }
  if (!stops.empty() && form_.api == Api::Responses) {
    refuse(member.key);
  }
}

void RequestReader::readTool(const Json& definition, ClientTool tool, std::string_view preface) {
  Tool offered{.description = std::string(preface) + text(definition, "description"),
               .schema = std::string(kNoParameters),
               .is_strict = definition["strict"].isTrue(),
               .marker = markerOf(definition)};
  tool.name = tool.name.empty() ? text(definition, "name") : tool.name;
  if (tool.kind == ClientTool::Kind::Custom) {
    offered.description += grammarOf(definition["format"]);
    offered.schema = kCustomParameters;
  } else if (!definition["parameters"].items.empty()) {
    offered.schema = definition["parameters"].compact();
  }
  addTool(tool, std::move(offered));
}

void RequestReader::addTool(const ClientTool& client, Tool tool) {
  tool.name = client.upstreamName();
  const auto [known, is_new] = out_.reply.tools.emplace(tool.name, client);
  if (client.name.empty()) {
    refuse("name", "missing");
  } else if (is_new) {
    out_.tools.push_back(std::move(tool));
  } else if (known->second != client) {
    refuse("name", "which would be the same as another tool's");
  }
}

void RequestReader::readFormat(std::string_view key, std::string_view type,
                               const Json& definition) {
  if (type == "json_schema" && !definition["schema"].isNull()) {
    OutputFormat& format = out_.format.emplace();
    format.name = definition["name"].text.empty() ? format.name : definition["name"].text;
    format.description = definition["description"].text;
    Json schema = definition["schema"];
    if (isForAnthropic()) {
      closeObjects(schema);
    }
    if (form_.api == Api::Messages && !format.description.empty() &&
        schema.is(Json::Kind::Object) && schema["description"].isNull()) {
      addMembers(schema, {{"description", format.description}});
    }
    format.schema = schema.compact();
    format.is_strict = definition["strict"].isTrue();
  } else if (type == "json_object" && form_.api != Api::Messages) {
    out_.format.emplace();
  } else if (type != "text") {
    refuse(key, "of type " + config::quote(type));
  }
}

void RequestReader::readChoice(const Json& member, const Json& named) {
  using enum ToolChoice::Kind;
  if (isAmong(member.text, {"auto", "none", "required"})) {
    out_.tool_choice.kind = member.text == "auto" ? Auto : member.text == "none" ? None : Required;
  } else if (isAmong(member["type"].text, {"function", "custom"})) {
    const ClientTool tool{.name = named["name"].text, .in_namespace = named["namespace"].text};
    out_.tool_choice = {Named, tool.upstreamName()};
  } else {
    refuse(member.key);
  }
}

Content RequestReader::attachment(Content::Kind kind, std::string url, std::string note) {
  if (kind == Content::Kind::File && !url.empty() && !config::contains(url, ":")) {
    url.insert(0, "data:application/pdf;base64,");
  }
  if (url.empty()) {
    refuse("", "a stored file");
  } else if (kind == Content::Kind::File && form_.api == Api::Chat && !url.starts_with("data:")) {
    refuse("", "a file by its URL");
  } else if (url.starts_with("data:") && !config::contains(url, ";base64,")) {
    refuse("", "data that is not in base64");
  }
  return {kind, std::move(url), std::move(note)};
}

void RequestReader::checkLastTurn(std::string_view key) {
  const auto says_something = [](const Part& part) {
    return part.kind != Part::Kind::Content || !isBlank(part.content.front().text);
  };
  const auto turns = std::span(out_.turns).subspan(out_.leadingSystemTurns());
  const auto last = std::find_if(turns.rbegin(), turns.rend(), [&](const Turn& turn) {
    return form_.api != Api::Messages || std::ranges::any_of(turn.parts, says_something);
  });
  if (last == turns.rend()) {
    refuse(key, "in which the user says nothing");
  } else if (last->role == Turn::Role::Assistant) {
    refuse(key, "which ends with the assistant's turn");
  }
}

} // namespace warmgate::router::translation
