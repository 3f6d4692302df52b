#pragma once

#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "config/report.h"
#include "config/yaml_tree.h"

namespace warmgate::config {

class Setting;
using Reader = std::function<void(const Setting&)>;

struct Key {
  std::string_view name;
  Reader read;
  bool required = false;
};

// One value in the file, with its path ("routes[].queue"). Each way of reading it reports what is
// wrong and goes on, so that one pass finds every problem.
class Setting {
public:
  // The top level.
  Setting(const Node& root, Report& report);

  // Reads in the order of `keys`, not of the file. Any other key is a problem.
  void readMap(const std::vector<Key>& keys) const;
  // The list must have from one to `max_items` items.
  void readList(size_t max_items, const Reader& read_item) const;
  // For a map whose keys are the user's own. It must have from one to `max_entries`.
  void readEntries(size_t max_entries,
                   const std::function<void(std::string_view key, const Setting&)>& read) const;
  bool isMap() const { return node_.kind == Node::Kind::Map; }
  bool isList() const { return node_.kind == Node::Kind::List; }
  bool has(std::string_view key) const;
  // Never empty, and safe to print.
  std::optional<std::string_view> text() const;
  // The position in `choices` of the text, whatever its case.
  std::optional<size_t> choice(std::span<const std::string_view> choices) const;

  void complain(std::string_view cause) const;
  void complain(const BadSecret& secret) const { complainAt(position_, secret.cause, secret.lack); }
  size_t line() const { return position_.line; }

private:
  Setting(const Node& node, Position position, std::string path, Report& report);

  std::string pathOf(std::string_view key) const;
  void complainAt(Position position, std::string_view cause, Lack lack = Lack::Nothing) const;
  void complainOfKind(std::string_view expected) const;
  // Returns the valid keys that the others seem to be misspellings of.
  std::vector<std::string_view> refuseOtherKeys(const std::vector<Key>& keys) const;

  const Node& node_;
  Position position_;
  std::string path_;
  Report& report_;
};

// Reads a single value into `target` with `parse`, which takes its text and returns a Result.
template <typename Target, typename Parse>
Reader into(Target& target, Parse parse) {
  return [&target, parse](const Setting& setting) {
    if (const auto text = setting.text()) {
      if (auto value = parse(*text)) {
        target = std::move(*value);
      } else {
        setting.complain(value.error());
      }
    }
  };
}

// Reads a nested map.
Reader section(std::vector<Key> keys);

} // namespace warmgate::config
