#include "config/setting.h"

#include <algorithm>
#include <array>

#include <fmt/core.h>

#include "config/base/text.h"

namespace warmgate::config {
namespace {

using Kind = Node::Kind;

// The parser places an empty value at whatever follows it, which may be many lines on.
Position placeOf(const Node& value, Position fallback) {
  return value.kind == Kind::Null ? fallback : value.position;
}

std::string unknownKey(std::string_view key, std::span<const std::string_view> valid) {
  if (const size_t colon = key.find(':'); colon != std::string_view::npos) {
    return fmt::format("a space must follow the colon of {}", quote(key.substr(0, colon + 1)));
  }
  return fmt::format("unknown key {}; {}", quote(key), suggest(key, valid));
}

} // namespace

Setting::Setting(const Node& root, Report& report) : Setting(root, root.position, "", report) {}

Setting::Setting(const Node& node, Position position, std::string path, Report& report)
    : node_(node), position_(position), path_(std::move(path)), report_(report) {}

void Setting::readMap(const std::vector<Key>& keys) const {
  // Null is what remains of a section whose keys are all commented out.
  if (node_.kind != Kind::Map && node_.kind != Kind::Null) {
    complainOfKind(fmt::format("keys with values, such as \"{}: ...\"", keys.front().name));
    return;
  }
  const std::vector<std::string_view> misspelled = refuseOtherKeys(keys);
  for (const Key& key : keys) {
    const auto entry = std::ranges::find_if(
        node_.entries, [&key](const Node::Entry& found) { return found.key->text == key.name; });
    if (entry != node_.entries.end()) {
      const Node& value = *entry->value;
      key.read(Setting(value, placeOf(value, entry->key->position), pathOf(key.name), report_));
    } else if (key.required && std::ranges::count(misspelled, key.name) == 0) {
      complain(fmt::format("the key \"{}\" is missing", key.name));
    }
  }
}

bool Setting::has(std::string_view key) const {
  return std::ranges::any_of(node_.entries,
                             [key](const Node::Entry& entry) { return entry.key->text == key; });
}

void Setting::readList(size_t max_items, const Reader& read_item) const {
  if (node_.kind != Kind::List) {
    complainOfKind("a list, in [brackets] or with \"- \" before each item");
    return;
  }
  if (node_.items.empty() || node_.items.size() > max_items) {
    complain(fmt::format("the list has {} items; it needs 1 to {}", node_.items.size(), max_items));
    return;
  }
  for (const NodePtr& item : node_.items) {
    if (item->kind == Kind::Null) {
      complain("the list has an empty item");
    } else if (!report_.full()) {
      read_item(Setting(*item, item->position, path_ + "[]", report_));
    }
  }
}

void Setting::readEntries(size_t max_entries,
                          const std::function<void(std::string_view, const Setting&)>& read) const {
  if (!isMap()) {
    complainOfKind("keys with values");
    return;
  }
  if (node_.entries.empty() || node_.entries.size() > max_entries) {
    complain(fmt::format("it has {} keys; it needs 1 to {}", node_.entries.size(), max_entries));
    return;
  }
  for (const auto& [key, value] : node_.entries) {
    if (const auto name = Setting(*key, key->position, path_, report_).text()) {
      read(*name, Setting(*value, placeOf(*value, key->position), pathOf(quote(*name)), report_));
    }
  }
}

std::optional<std::string_view> Setting::text() const {
  if (node_.kind == Kind::List || node_.kind == Kind::Map) {
    complainOfKind("a single value");
    return std::nullopt;
  }
  const std::string_view text = trim(node_.text);
  if (text.empty()) {
    complain("the value is missing");
    return std::nullopt;
  }
  if (printable(text) != text) {
    complain("the value holds a control character, or is not UTF-8");
    return std::nullopt;
  }
  if (text.find("${") != std::string_view::npos) {
    complain(fmt::format("${{...}} is not expanded; write {}", path_.ends_with("_env")
                                                                   ? "the variable's name alone"
                                                                   : "the value itself"));
    return std::nullopt;
  }
  return text;
}

std::optional<size_t> Setting::choice(std::span<const std::string_view> choices) const {
  const auto word = text();
  if (!word) {
    return std::nullopt;
  }
  const std::string lower = lowerCase(*word);
  // Tools that read YAML 1.1, such as Helm and Ansible, rewrite `off` as `false`.
  const std::string_view meant = lower == "false" ? "off" : std::string_view(lower);
  if (const auto found = std::ranges::find(choices, meant); found != choices.end()) {
    return found - choices.begin();
  }
  complain(fmt::format("unknown value {}; {}", quote(*word), suggest(lower, choices)));
  return std::nullopt;
}

void Setting::complain(std::string_view cause) const {
  complainAt(position_, cause);
}

std::string Setting::pathOf(std::string_view key) const {
  return fmt::format("{}{}{}", path_, path_.empty() ? "" : ".", key);
}

void Setting::complainAt(Position position, std::string_view cause, Lack lack) const {
  report_.add(position, fmt::format("{}{}{}", path_, path_.empty() ? "" : ": ", cause), lack);
}

void Setting::complainOfKind(std::string_view expected) const {
  // The value itself is not shown, because it may be a misplaced URL with a password.
  constexpr std::array kKinds{"nothing", "a single value", "a list", "keys with values"};
  complain(
      fmt::format("expected {}, but found {}", expected, kKinds[static_cast<size_t>(node_.kind)]));
}

std::vector<std::string_view> Setting::refuseOtherKeys(const std::vector<Key>& keys) const {
  std::vector<std::string_view> valid(keys.size());
  std::ranges::transform(keys, valid.begin(), &Key::name);
  std::vector<std::string_view> misspelled;
  for (const Node::Entry& entry : node_.entries) {
    const std::string& key = entry.key->text;
    const bool home_for_anchors = path_.empty() && key.starts_with("x-");
    if (home_for_anchors || std::ranges::count(valid, key) > 0 || report_.full()) {
      continue;
    }
    complainAt(entry.key->position, unknownKey(key, valid));
    if (const auto meant = nearest(key, valid)) {
      misspelled.push_back(*meant);
    }
  }
  return misspelled;
}

Reader section(std::vector<Key> keys) {
  return [keys = std::move(keys)](const Setting& setting) { setting.readMap(keys); };
}

} // namespace warmgate::config
