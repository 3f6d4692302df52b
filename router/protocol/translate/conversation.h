#pragma once

#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "router/protocol/translate/seal.h"

// The neutral form of a request. Each API has one reader into it, and one writer out of it.
namespace warmgate::router::translation {

enum class Marker : uint8_t { None, Usual, Hour };

// Text, or an attachment.
struct Content {
  enum class Kind : uint8_t { Text, Image, File };

  Kind kind = Kind::Text;
  std::string text; // An attachment's URL, which may hold its data.
  std::string note; // An image's detail, or a file's name.
};

struct Part {
  enum class Kind : uint8_t { Content, Reasoning, Call, Result };

  Kind kind = Kind::Content;
  std::vector<Content> content; // One, unless it is a result.
  std::string text;             // The reasoning, or a call's arguments.
  std::string id;               // Of a call, in its result too.
  std::string name;             // Of a call's tool, as the endpoint knows it.
  Seal seal;
  bool is_error = false;
  Marker marker = Marker::None;

  static Part of(Content content) { return {.content = {std::move(content)}}; }
};

struct Turn {
  enum class Role : uint8_t { System, User, Assistant, Results };

  Role role = Role::User;
  std::vector<Part> parts;
};

// A tool as the client knows it. Every endpoint is offered it as a function.
struct ClientTool {
  enum class Kind : uint8_t { Function, Custom, Search };

  Kind kind = Kind::Function;
  std::string name;
  std::string in_namespace;

  // It depends on nothing else in the request, so that it is the same on each turn.
  std::string upstreamName() const;
  bool operator==(const ClientTool&) const = default;
};

struct Tool {
  std::string name;
  std::string description;
  std::string schema; // As JSON.
  bool is_strict = false;
  Marker marker = Marker::None;
};

// What a reply needs to know of its request.
struct ReplyPlan {
  std::string model;
  bool streams = false;
  bool streams_usage = false;
  std::map<std::string, ClientTool, std::less<>> tools; // By their upstream names.
  std::vector<std::string> stops;
  std::vector<std::pair<std::string, std::string>> echoes; // Members that it repeats, as JSON.
};

struct ToolChoice {
  enum class Kind : uint8_t { Unset, Auto, None, Required, Named };

  Kind kind = Kind::Unset;
  std::string name;

  bool forces() const { return kind == Kind::Required || kind == Kind::Named; }
};

struct OutputFormat {
  std::string name = "output";
  std::string description;
  std::string schema; // As JSON. Empty allows any object.
  bool is_strict = false;
};

struct Conversation {
  std::vector<Turn> turns;
  std::vector<Tool> tools;
  ToolChoice tool_choice;
  bool calls_one_at_a_time = false;
  std::optional<OutputFormat> format;
  std::optional<uint64_t> max_output_tokens;
  std::string effort;
  Marker added_marker = Marker::Usual; // For where the client has placed none.
  // These are JSON, and empty if they were not given.
  std::string temperature;
  std::string top_p;
  std::string top_k;
  std::string cache_salt;
  ReplyPlan reply;

  // Starts a turn, unless the last one is the assistant's, or of results, and so is this.
  Turn& turnFor(Turn::Role role);
  size_t leadingSystemTurns() const;
  // Puts one result behind each call, in the calls' order, as all three APIs demand.
  void pairResults();
  // Replaces ids that repeat, or break the rule for names. The results must have been paired.
  void fitIds(size_t longest);
  // The effort, as one of the three that every server of OpenAI's APIs takes.
  std::string_view commonEffort() const;
};

// What both providers demand of a tool's name and of a call's id.
bool isPlainName(std::string_view name);
bool isBlank(std::string_view text);
// Its texts, with a blank line between them.
std::string textOf(std::span<const Content> content);
// For APIs that have no flag for a tool's failure.
std::string resultText(const Part& result);
// A function's arguments, for a custom tool's input. The other is its reverse.
std::string argumentsOfInput(std::string_view input);
std::string inputOfArguments(std::string_view arguments);
// The arguments if they are a JSON object, or else an object that holds them as text.
std::string asObject(std::string_view arguments);

} // namespace warmgate::router::translation
