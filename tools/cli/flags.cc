#include "tools/cli/flags.h"

#include <algorithm>
#include <cstring>

#include <CLI/CLI.hpp>
#include <fmt/core.h>

#include "config/base/text.h"
#include "config/values.h"
#include "config/version.h"

namespace warmgate::cli {
namespace {

constexpr const char* kBeforeExample = "Example:\n  ";

void readOrThrow(const Command::Read& read, const std::string& flag, const std::string& text) {
  if (const auto valid = read(text); !valid) {
    throw CLI::ValidationError(flag, valid.error());
  }
}

void addToOutline(const CLI::App& app, CommandOutline& outline) {
  for (const CLI::Option* option : app.get_options()) {
    CommandOutline::Option listed{
        .value_name = option->get_items_expected_max() > 0 ? option->get_type_name() : "",
        .help = option->get_description()};
    for (const std::string& name : option->get_snames()) {
      listed.names.push_back("-" + name);
    }
    for (const std::string& name : option->get_lnames()) {
      listed.names.push_back("--" + name);
    }
    if (option != app.get_help_ptr()) {
      outline.options.push_back(std::move(listed));
    }
  }
  for (const CLI::App* inner : app.get_subcommands(nullptr)) {
    if (inner->get_name().empty()) {
      addToOutline(*inner, outline); // A group of options.
    } else if (!inner->get_group().empty()) {
      outline.commands.push_back({inner->get_name(), inner->get_description(),
                                  inner->get_footer().substr(std::strlen(kBeforeExample))});
      addToOutline(*inner, outline.commands.back());
    }
  }
}

} // namespace

Flag Flag::required() const {
  return Flag(option_->required());
}

Flag Flag::excludes(Flag other) const {
  return Flag(option_->excludes(other.option_));
}

Flag Flag::needs(Flag other) const {
  return Flag(option_->needs(other.option_));
}

int Command::main(int argc, char** argv, const std::string& help,
                  const std::function<void(Command)>& declare) {
  CLI::App app(help, "warmgate");
  app.set_version_flag("--version", fmt::format("warmgate {} ({})", version(), revision()));
  app.require_subcommand(0, 1);
  app.footer(kBeforeExample + std::string("warmgate demo"));
  Run chosen;
  declare({app, chosen});
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? kExitGood : kExitUsage;
  }
  if (!chosen) {
    fmt::print(stderr, "{}", app.help());
    return kExitUsage;
  }
  return chosen();
}

Command Command::add(const std::string& name, const std::string& help, const std::string& example,
                     Run run) const {
  CLI::App& command =
      *app_->add_subcommand(name, help)->footer(kBeforeExample + ("warmgate " + example));
  if (run) {
    command.callback([chosen = chosen_, given = std::move(run)] { *chosen = given; });
  }
  return {command, *chosen_};
}

Command Command::addGroup(const std::string& name, const std::string& help,
                          const std::string& example) const {
  const Command group = add(name, help, example, nullptr);
  group.app_->require_subcommand(1);
  return group;
}

Command Command::hidden() const {
  return {*app_->group(""), *chosen_};
}

CommandOutline Command::outline() const {
  CommandOutline outline{app_->get_name(), app_->get_description()};
  addToOutline(*app_, outline);
  return outline;
}

Command Command::oneOf(const std::string& title) const {
  return {*app_->add_option_group(title)->require_option(1)->footer(""), *chosen_};
}

Flag Command::toggle(const std::string& flag, bool& target, const std::string& help) const {
  return Flag(app_->add_flag(flag, target, help));
}

Flag Command::addOne(const std::string& flag, const std::string& value_name,
                     const std::string& help, Read read) const {
  const std::function<void(const std::string&)> take =
      [flag, read = std::move(read)](const std::string& text) { readOrThrow(read, flag, text); };
  return Flag(app_->add_option_function(flag, take, help)->type_name(value_name));
}

Flag Command::addMany(const std::string& flag, const std::string& value_name,
                      const std::string& help, bool takes_several_words, Read read) const {
  using Texts = std::vector<std::string>;
  const auto take = [flag, read = std::move(read)](const Texts& texts) {
    for (const std::string& text : texts) {
      readOrThrow(read, flag, text);
    }
  };
  // NOLINTNEXTLINE(clang-analyzer-cplusplus.NewDeleteLeaks): the option owns its callback
  return Flag(app_->add_option_function<Texts>(flag, take, help)
                  ->type_name(value_name)
                  ->allow_extra_args(takes_several_words));
}

Result<config::PemFile> parsePemFile(std::string_view path) {
  return config::pemFileFrom(".")(path).map_error(&config::BadSecret::cause);
}

Result<std::string> verbatim(std::string_view text) {
  return std::string(text);
}

std::function<Result<std::string>(std::string_view)>
choiceOf(std::vector<std::string_view> choices) {
  return [known = std::move(choices)](std::string_view text) -> Result<std::string> {
    std::string lower = config::lowerCase(text);
    if (std::ranges::find(known, lower) == known.end()) {
      return fail(
          fmt::format("{} is not known; {}", config::quote(text), config::suggest(text, known)));
    }
    return lower;
  };
}

} // namespace warmgate::cli
