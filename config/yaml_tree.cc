#include "config/yaml_tree.h"

#include <algorithm>
#include <map>
#include <optional>
#include <sstream>
#include <utility>

#include <fmt/core.h>
#include <yaml-cpp/emitterstyle.h>
#include <yaml-cpp/eventhandler.h>
#include <yaml-cpp/exceptions.h>
#include <yaml-cpp/parser.h>

#include "config/base/text.h"

namespace warmgate::config {
namespace {

// Both count an alias as a copy of what it names.
constexpr size_t kMaxNodes = 2'000'000;
constexpr size_t kMaxDepth = 32;
constexpr size_t kMaxScalarBytes = 4096;

using Kind = Node::Kind;

Position positionOf(const YAML::Mark& mark) {
  if (mark.is_null()) {
    return {};
  }
  return {static_cast<size_t>(mark.line) + 1, static_cast<size_t>(mark.column) + 1};
}

// The parser can only be stopped by an exception.
[[noreturn]] void stop(const YAML::Mark& mark, const std::string& cause) {
  throw YAML::Exception(mark, cause);
}

class TreeBuilder final : public YAML::EventHandler {
public:
  explicit TreeBuilder(Report& report) : report_(report) {}

  NodePtr root() const { return root_ ? root_ : std::make_shared<Node>(); }

  void OnDocumentStart(const YAML::Mark& mark) override {
    // At a stray comma the parser yields empty documents for ever, without moving.
    if (mark.pos == document_start_.pos) {
      stop(mark, "not valid YAML: this character cannot stand here");
    }
    document_start_ = mark;
  }
  void OnDocumentEnd() override {}

  void OnNull(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    if (!open_.empty()) { // An empty document, as after a final "---", is no document.
      open(Kind::Null, mark, "", anchor);
      close();
    }
  }

  void OnScalar(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor,
                const std::string& value) override {
    if (value.size() > kMaxScalarBytes) {
      stop(mark, fmt::format("this text is longer than {} bytes", kMaxScalarBytes));
    }
    open(Kind::Scalar, mark, tag, anchor).text = value;
    close();
  }

  void OnAlias(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    const auto found = anchors_.find(anchor);
    if (found == anchors_.end()) {
      stop(mark, "this alias is inside the anchor that it names");
    }
    spend(mark, found->second.nodes, found->second.depth);
    attach(found->second);
  }

  void OnSequenceStart(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor,
                       YAML::EmitterStyle::value /*style*/) override {
    open(Kind::List, mark, tag, anchor);
  }
  void OnSequenceEnd() override { close(); }

  void OnMapStart(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor,
                  YAML::EmitterStyle::value /*style*/) override {
    open(Kind::Map, mark, tag, anchor);
  }
  void OnMapEnd() override { close(); }

private:
  struct Subtree {
    NodePtr node;
    size_t nodes;
    size_t depth;
  };

  // Until it closes, a map keeps its keys and values in turn in `node.items`.
  struct OpenNode {
    Node node;
    YAML::anchor_t anchor;
    size_t nodes = 1;
    size_t depth = 1;
  };

  using KeyLines = std::map<std::string_view, size_t>;

  void spend(const YAML::Mark& mark, size_t nodes, size_t depth) {
    nodes_ += nodes;
    if (nodes_ > kMaxNodes) {
      stop(mark, fmt::format("the file has more than {} values, with aliases expanded", kMaxNodes));
    }
    if (open_.size() + depth > kMaxDepth) {
      stop(mark, fmt::format("this is nested more than {} levels deep", kMaxDepth));
    }
  }

  Node& open(Kind kind, const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor) {
    if (root_) {
      stop(document_start_, "a second YAML document starts here; a config is one document, with "
                            "all its top-level keys indented alike");
    }
    // "?" and "!" are how the parser marks plain and quoted text.
    if (tag.size() > 1 && !tag.starts_with("tag:yaml.org,2002:")) {
      report_.add(positionOf(mark), fmt::format("the YAML tag {} means nothing here", quote(tag)));
    }
    spend(mark, 1, 1);
    open_.push_back({.node = {.kind = kind, .position = positionOf(mark)}, .anchor = anchor});
    return open_.back().node;
  }

  void close() {
    OpenNode done = std::move(open_.back());
    open_.pop_back();
    if (done.node.kind == Kind::Map) {
      pairEntries(done.node);
    }
    const Subtree subtree{std::make_shared<Node>(std::move(done.node)), done.nodes, done.depth};
    if (done.anchor != YAML::NullAnchor) {
      anchors_.insert_or_assign(done.anchor, subtree);
    }
    attach(subtree);
  }

  void attach(const Subtree& subtree) {
    if (open_.empty()) {
      root_ = subtree.node;
      return;
    }
    OpenNode& parent = open_.back();
    parent.node.items.push_back(subtree.node);
    parent.nodes += subtree.nodes;
    parent.depth = std::max(parent.depth, subtree.depth + 1);
  }

  void pairEntries(Node& map) {
    const std::vector<NodePtr> items = std::exchange(map.items, {});
    KeyLines seen;
    std::optional<Node::Entry> merge;
    for (size_t i = 0; i + 1 < items.size(); i += 2) {
      const Node& key = *items[i];
      if (key.kind != Kind::Scalar) {
        report_.add(key.position, "a key must be a word; put a value such as [::1]:80 in quotes");
      } else if (const auto [first, is_new] = seen.emplace(key.text, key.position.line); !is_new) {
        report_.add(key.position, fmt::format("repeated key {}; the first is on line {}",
                                              quote(key.text), first->second));
      } else if (key.text == "<<") {
        merge = {items[i], items[i + 1]};
      } else {
        map.entries.push_back({items[i], items[i + 1]});
      }
    }
    if (merge) {
      mergeInto(map, *merge, seen);
    }
  }

  // The map's own keys win, and then those of the earlier source.
  void mergeInto(Node& map, const Node::Entry& merge, KeyLines& seen) {
    const bool is_list = merge.value->kind == Kind::List;
    for (const NodePtr& source : is_list ? merge.value->items : std::vector{merge.value}) {
      if (source->kind != Kind::Map) {
        report_.add(merge.key->position, "<< takes a map or a list of maps, as in <<: *defaults");
      }
      for (const Node::Entry& entry : source->entries) {
        if (seen.emplace(entry.key->text, entry.key->position.line).second) {
          map.entries.push_back(entry);
        }
      }
    }
  }

  Report& report_;
  NodePtr root_;
  std::vector<OpenNode> open_;
  std::map<YAML::anchor_t, Subtree> anchors_;
  YAML::Mark document_start_ = YAML::Mark::null_mark();
  size_t nodes_ = 0;
};

// yaml-cpp's messages describe its own state, so they are replaced with the likely mistake.
std::string explain(const std::string& message) {
  namespace error = YAML::ErrorMsg;
  if (message.starts_with(error::UNKNOWN_ANCHOR) || message == error::ALIAS_NOT_FOUND ||
      message == error::CHAR_IN_ALIAS) {
    return "this alias names no earlier anchor; put a pattern that starts with * in quotes";
  }
  if (message == error::EOF_IN_SCALAR) {
    return "a quote is still open at the end of the file";
  }
  if (message == error::END_OF_MAP || message == error::END_OF_SEQ || message == error::MAP_VALUE) {
    return "check the indentation and the space after each colon, here and on the line before, and "
           "put a value such as [::1]:80 in quotes";
  }
  if (message == error::END_OF_MAP_FLOW || message == error::END_OF_SEQ_FLOW) {
    return "a [ or { is not closed, a comma is missing, or a value with brackets needs quotes";
  }
  return printable(message);
}

} // namespace

NodePtr parseYaml(const std::string& text, Report& report) {
  TreeBuilder builder(report);
  try {
    std::istringstream stream(text);
    YAML::Parser parser(stream);
    while (parser.HandleNextDocument(builder)) {
    }
    return builder.root();
  } catch (const YAML::ParserException& error) {
    report.add(positionOf(error.mark), "not valid YAML: " + explain(error.msg));
  } catch (const YAML::Exception& error) {
    report.add(positionOf(error.mark), error.msg);
  }
  return nullptr;
}

} // namespace warmgate::config
