#include "router/protocol/scan/tools_reader.h"

#include <algorithm>

#include "config/base/text.h"
#include "router/protocol/scan/grant_reader.h"

namespace warmgate::router {
namespace {

// The types of Anthropic's own tools end in a date. A few of them run at the client, and count too.
bool namesServerTool(std::string_view flattened) {
  using config::contains;
  constexpr std::string_view kType = R"("type":")";
  for (size_t at = 0; (at = findQuotedKey(flattened, kType)) != std::string_view::npos;) {
    flattened.remove_prefix(at + kType.size());
    const std::string_view type = flattened.substr(0, flattened.find('"'));
    if (type.starts_with("mcp") || contains(type, "_20") || contains(type, "_search") ||
        type == "code_interpreter" || type == "image_generation" || type == "shell") {
      return true;
    }
  }
  return false;
}

} // namespace

bool ToolsReader::read(JsonWalker::Member& member) {
  if (!JsonWalker::is(member.value, JsonWalker::Type::array)) {
    return json_.skip(member.value);
  }
  const size_t begin = json_.beginOf(member.value);
  const bool uses_memo = memo_.resumes && tools_.length == 0;
  if (uses_memo && recall(begin)) {
    return true;
  }
  const size_t markers_before = json_.markersSeen();
  Digester digester(json_, hasher_);
  if (!flatten(member.value, digester.buffer())) {
    return false;
  }
  const std::string_view flattened = digester.flattened();
  if (flattened.empty()) {
    return true;
  }
  Digest sum{tools_.digest, tools_.length};
  digester.addFlattened(sum);
  tools_.digest = sum.hash;
  tools_.length = sum.bytes;
  out_.layout.tools = {begin, json_.lastEnd()};
  const bool has_server_tools = namesServerTool(flattened);
  out_.has_server_tools |= has_server_tools;

  const bool names_model = hasQuotedKey(flattened, R"("model":")"); // An advisor, or an image's.
  const bool names_container = hasQuotedKey(flattened, R"("container)");
  // What needs a grant is read each time.
  if (uses_memo && !names_model && !names_container && !json_.sawFileId() &&
      !json_.sawBrokenEscape()) {
    remember(begin, json_.markersSeen() - markers_before, has_server_tools);
  }
  GrantReader grants(json_, out_);
  if (names_model) {
    grants.addModelsIn(member);
  }
  return !names_container || grants.addContainersIn(member);
}

// A template renders a tool's keys in their order, so here the order counts.
bool ToolsReader::flatten(JsonWalker::Value& list, TextBuffer& flattened) {
  const bool good = json_.elements(list, [&](JsonWalker::Value& tool) {
    const size_t begin = json_.beginOf(tool);
    const bool is_object = JsonWalker::is(tool, JsonWalker::Type::object);
    const size_t length_before = flattened.size();
    const size_t keys_before = json_.markerKeysSeen();
    const bool read = json_.flatten(tool, flattened);
    const std::string_view flat = flattened.view().substr(length_before);
    tools_.markable = dialect_.isAnthropic() && is_object && flat != "{}," &&
                      !hasQuotedKey(flat, R"("defer_loading":true)");
    tools_.has_marker_key = json_.markerKeysSeen() > keys_before;
    tools_.part = {begin, json_.lastEnd()};
    return read;
  });
  tools_.marker = std::max(tools_.marker, json_.takeMarker());
  return good;
}

bool ToolsReader::recall(size_t begin) {
  const std::optional<ScanMemo::Tools> known = memo_.memo->recallTools(memo_.recall);
  if (!known || hasher_.of(json_.body().substr(begin, known->bytes)) != known->hash) {
    return false;
  }
  tools_ = known->piece;
  tools_.part = {begin + tools_.part.begin, begin + tools_.part.end};
  out_.layout.tools = {begin, begin + known->bytes};
  out_.has_server_tools |= known->has_server_tools;
  json_.countMarkers(known->markers);
  json_.passOver(out_.layout.tools.end);
  return true;
}

void ToolsReader::remember(size_t begin, size_t markers, bool has_server_tools) {
  const std::string_view list = out_.layout.tools.in(json_.body());
  ScanMemo::Tools known{list.size(), hasher_.of(list), tools_, markers, has_server_tools};
  known.piece.part = {tools_.part.begin - begin, tools_.part.end - begin};
  memo_.memo->keepTools(memo_.recall, known);
}

} // namespace warmgate::router
