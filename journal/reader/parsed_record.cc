#include "journal/reader/parsed_record.h"

#include <limits>

#include <fmt/core.h>
#include <simdjson.h>

#include "journal/format/chain.h"

namespace warmgate::journal {
namespace {

namespace dom = simdjson::dom;

// A parser is large, and records are many.
dom::parser& threadParser() {
  thread_local dom::parser parser;
  if (parser.max_depth() != kMaxDepth + 1) {
    std::ignore = parser.allocate(4 * kKiB, kMaxDepth + 1);
  }
  return parser;
}

std::string causeOf(simdjson::error_code error, std::string_view line) {
  if (const size_t nul = line.find('\0'); nul != std::string_view::npos) {
    return fmt::format("the line has a NUL at byte {}", nul + 1);
  }
  switch (error) {
  case simdjson::EMPTY:
    return "the line is blank";
  case simdjson::DEPTH_ERROR:
    return fmt::format("the line nests deeper than {}", kMaxDepth);
  case simdjson::UTF8_ERROR:
    return "the line is not UTF-8";
  case simdjson::NUMBER_ERROR:
    return "the line has a number that is malformed or out of range";
  case simdjson::MEMALLOC:
    return "there is no memory to read the line";
  default:
    return "the line is not JSON";
  }
}

} // namespace

// Copies the parser's document, which the next line will overwrite.
class ParsedRecord::Builder {
public:
  Builder(ParsedRecord& record, const dom::document& document)
      : record_(record), strings_(reinterpret_cast<const char*>(document.string_buf.get())) {}

  void build(dom::element root) {
    add({}, root);
    record_.strings_.assign(strings_, strings_used_);
  }

private:
  // The parser keeps all text in one buffer, in the document's order.
  Slice sliceOf(std::string_view text) {
    const Slice slice{static_cast<uint32_t>(text.data() - strings_),
                      static_cast<uint32_t>(text.size())};
    strings_used_ = slice.offset + slice.size;
    return slice;
  }

  uint32_t add(Slice name, dom::element value) {
    std::vector<Node>& nodes = record_.nodes_;
    const auto index = static_cast<uint32_t>(nodes.size());
    Node& node = nodes.emplace_back();
    node.name = name;
    switch (value.type()) {
    case dom::element_type::STRING:
      node.type = Type::Text;
      node.text = sliceOf(value.get_string().value_unsafe());
      break;
    case dom::element_type::INT64:
      node.type = Type::Integer;
      node.number = value.get_int64().value_unsafe();
      break;
    case dom::element_type::BOOL:
      node.type = Type::Boolean;
      node.number = value.get_bool().value_unsafe() ? 1 : 0;
      break;
    case dom::element_type::OBJECT:
      addMembers(index, value.get_object().value_unsafe());
      break;
    case dom::element_type::ARRAY:
      addItems(value.get_array().value_unsafe());
      break;
    default:
      break;
    }
    nodes[index].end = static_cast<uint32_t>(nodes.size());
    return index;
  }

  void addMembers(uint32_t parent, dom::object members) {
    std::vector<Node>& nodes = record_.nodes_;
    for (const dom::key_value_pair member : members) {
      const uint32_t added = add(sliceOf(member.key), member.value);
      nodes[added].previous_sibling = std::exchange(nodes[parent].last_member, added);
    }
  }

  void addItems(dom::array items) {
    for (const dom::element item : items) {
      add({}, item);
    }
  }

  ParsedRecord& record_;
  const char* const strings_;
  size_t strings_used_ = 0;
};

Result<void> ParsedRecord::parse(std::string_view line) {
  nodes_.clear();
  kind_ = run_ = prev_ = {};
  if (line.size() > kMaxLineBytes) {
    return fail(fmt::format("the line is longer than {} bytes", kMaxLineBytes));
  }
  line_.reserve(line.size() + simdjson::SIMDJSON_PADDING);
  line_ = line;
  dom::parser& parser = threadParser();
  dom::element root;
  if (const auto error = parser.parse(line_.data(), line_.size(), false).get(root)) {
    return fail(causeOf(error, line));
  }
  Builder(*this, parser.doc).build(root);
  return takeCommonFields();
}

Result<void> ParsedRecord::takeCommonFields() {
  std::optional<int64_t> version;
  std::optional<int64_t> seq;
  std::optional<int64_t> ts_us;
  Field(this, 0).forEach([&](std::string_view name, Field value) {
    const Slice text = nodes_[value.index_].text;
    version = name == "v" ? value.integer() : version;
    seq = name == "seq" ? value.integer() : seq;
    ts_us = name == "ts_us" ? value.integer() : ts_us;
    prev_ = name == "prev" ? text : prev_;
    run_ = name == "run" ? text : run_;
    kind_ = name == "kind" ? text : kind_;
  });
  if (!version || !seq || !ts_us) {
    return fail(fmt::format("the line has no integer `{}`", !version ? "v"
                                                            : !seq   ? "seq"
                                                                     : "ts_us"));
  }
  if (prev().empty() || run().empty() || kind().empty()) {
    return fail(fmt::format("the line has no string `{}`", prev().empty()  ? "prev"
                                                           : run().empty() ? "run"
                                                                           : "kind"));
  }
  if (*version != kFormatVersion) {
    return fail(fmt::format("the line has format version {}, and this release reads {}", *version,
                            kFormatVersion));
  }
  if (*seq < 0 || *seq > std::numeric_limits<int64_t>::max() / 2) {
    return fail("the line's `seq` is out of range");
  }
  seq_ = *seq;
  ts_us_ = *ts_us;
  return {};
}

Field ParsedRecord::operator[](std::string_view name) const {
  return nodes_.empty() ? Field() : Field(this, 0)[name];
}

Field Field::operator[](std::string_view name) const {
  if (record_ == nullptr || name.empty()) {
    return {};
  }
  // Of repeated names the last counts, as it does in jq and Python.
  const std::vector<Node>& nodes = record_->nodes_;
  for (size_t at = nodes[index_].last_member; at != 0; at = nodes[at].previous_sibling) {
    const std::string_view other = record_->view(nodes[at].name);
    if (other.size() == name.size() && other.front() == name.front() && other == name) {
      return {record_, at};
    }
  }
  return {};
}

std::string_view Field::text() const {
  return record_ == nullptr ? std::string_view() : record_->view(record_->nodes_[index_].text);
}

std::optional<int64_t> Field::integer() const {
  if (record_ == nullptr || record_->nodes_[index_].type != Type::Integer) {
    return std::nullopt;
  }
  return record_->nodes_[index_].number;
}

std::optional<bool> Field::boolean() const {
  if (record_ == nullptr || record_->nodes_[index_].type != Type::Boolean) {
    return std::nullopt;
  }
  return record_->nodes_[index_].number != 0;
}

} // namespace warmgate::journal
