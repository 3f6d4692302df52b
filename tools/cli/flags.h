#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "config/base/result.h"
#include "config/config.h"

namespace CLI { // NOLINT(readability-identifier-naming)
class App;
class Option;
} // namespace CLI

// Declaring commands and their flags. It hides CLI11, which is slow to compile.
namespace warmgate::cli {

constexpr int kExitGood = 0;
constexpr int kExitFailed = 1; // The thing checked is bad, or a run-time failure.
constexpr int kExitUsage = 2;  // Wrong usage or an invalid config.

class Flag {
public:
  explicit Flag(CLI::Option* option) : option_(option) {}

  Flag required() const;
  Flag excludes(Flag other) const;
  Flag needs(Flag other) const;

private:
  CLI::Option* option_;
};

// A command's help as data, for the man page and shell completion.
struct CommandOutline {
  struct Option {
    std::vector<std::string> names; // With their dashes. An argument has none.
    std::string value_name;         // Empty for a switch.
    std::string help;
  };

  std::string name;
  std::string help;
  std::string example;
  std::vector<Option> options;
  std::vector<CommandOutline> commands;
};

// A handle to a command. The variables that its flags write to must outlive the parsing.
class Command {
public:
  using Run = std::function<int()>;
  using Read = std::function<Result<void>(const std::string& text)>;

  // Reads the arguments with the commands that `declare` adds, and runs the chosen one.
  static int main(int argc, char** argv, const std::string& help,
                  const std::function<void(Command)>& declare);

  Command add(const std::string& name, const std::string& help, const std::string& example,
              Run run) const;
  // Adds a command that only holds subcommands.
  Command addGroup(const std::string& name, const std::string& help,
                   const std::string& example) const;
  // Leaves it out of --help and of the outline.
  Command hidden() const;
  CommandOutline outline() const;
  // Exactly one of the flags that are added to it must be given.
  Command oneOf(const std::string& title) const;

  Flag toggle(const std::string& flag, bool& target, const std::string& help) const;
  Flag json(bool& target) const { return toggle("--json", target, "Print the result as JSON"); }

  // Adds a flag whose value `parse` reads into `target`. A name without dashes is positional.
  template <typename Target, typename Parse>
  Flag value(const std::string& flag, const std::string& value_name, Target& target, Parse parse,
             const std::string& help) const {
    return addOne(flag, value_name, help, [&target, parse](const std::string& text) {
      return parse(text).map([&target](auto read) { target = Target(std::move(read)); });
    });
  }

  // Adds a flag that may be repeated.
  template <typename Item, typename Parse>
  Flag values(const std::string& flag, const std::string& value_name, std::vector<Item>& target,
              Parse parse, const std::string& help) const {
    return addMany(flag, value_name, help, false, appender(target, parse));
  }

  // Adds a flag that may be repeated, and may take several words at once.
  template <typename Item, typename Parse>
  Flag words(const std::string& flag, const std::string& value_name, std::vector<Item>& target,
             Parse parse, const std::string& help) const {
    return addMany(flag, value_name, help, true, appender(target, parse));
  }

private:
  Command(CLI::App& app, Run& chosen) : app_(&app), chosen_(&chosen) {}

  template <typename Item, typename Parse>
  static Read appender(std::vector<Item>& target, Parse parse) {
    return [&target, parse](const std::string& text) {
      return parse(text).map([&target](auto read) { target.emplace_back(std::move(read)); });
    };
  }
  Flag addOne(const std::string& flag, const std::string& value_name, const std::string& help,
              Read read) const;
  Flag addMany(const std::string& flag, const std::string& value_name, const std::string& help,
               bool takes_several_words, Read read) const;

  CLI::App* app_;
  Run* chosen_;
};

// Takes any text as it is.
Result<std::string> verbatim(std::string_view text);
Result<config::PemFile> parsePemFile(std::string_view path);
// Takes one of `choices`, in any case.
std::function<Result<std::string>(std::string_view)>
choiceOf(std::vector<std::string_view> choices);

} // namespace warmgate::cli
