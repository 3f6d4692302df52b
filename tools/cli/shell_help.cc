// The man page and shell completion, both made from the commands as they are declared.
#include <algorithm>
#include <span>

#include <fmt/format.h>

#include "config/version.h"
#include "tools/cli/commands.h"

namespace warmgate::cli {
namespace {

using Option = CommandOutline::Option;

constexpr std::string_view kAfterCommands = R"(.SH EXIT STATUS
0 if all is well, 1 for a run-time failure or a bad result, and 2 for wrong usage or an invalid
config.
.SH SIGNALS
SIGHUP makes \fBserve\fR read its config again.
SIGTERM and SIGINT let running calls finish, and a second one cuts them off.
.SH ENVIRONMENT
.TP
.B SPDLOG_LEVEL
\fBdebug\fR adds a line to the log for each call.
.TP
.B WARMGATE_JOURNAL_DIR
The journal's folder, if neither the config nor a flag names one.
.SH FILES
.TP
.I /etc/warmgate/warmgate.yaml
The config of the system's service.
.TP
.I /etc/warmgate/environment
Its keys and tokens.
.TP
.I /var/lib/warmgate/journal
Its journal.
.SH SEE ALSO
The manual starts at \fIshare/doc/warmgate/README.md\fR, under the prefix of the installation.
)";

std::string roff(std::string_view text) {
  std::string escaped = "\\&";
  for (const char c : text) {
    escaped += c == '\\' ? "\\e" : c == '-' ? "\\-" : c == '\'' ? "\\(aq" : std::string(1, c);
  }
  return escaped;
}

void printOptions(const CommandOutline& command) {
  for (const Option& option : command.options) {
    fmt::print(".TP\n\\fB{}\\fR{}\\fI{}\\fR\n{}\n",
               roff(fmt::to_string(fmt::join(option.names, ", "))),
               option.names.empty() || option.value_name.empty() ? "" : " ",
               roff(option.value_name), roff(option.help));
  }
}

void printCommands(const CommandOutline& parent, const std::string& path) {
  for (const CommandOutline& command : parent.commands) {
    const std::string name = path + " " + command.name;
    if (command.commands.empty()) {
      fmt::print(".SS {}\n{}.\n", name, roff(command.help));
      printOptions(command);
      fmt::print(".PP\nExample:\n.B {}\n", roff(command.example));
    }
    printCommands(command, name);
  }
}

int printManPage(const CommandOutline& program) {
  fmt::print(".TH WARMGATE 1 \"\" \"Warmgate {}\" \"User Commands\"\n.nh\n.ad l\n"
             ".SH NAME\nwarmgate \\- router and gateway for LLM calls\n"
             ".SH SYNOPSIS\n.B warmgate\n.I COMMAND\n.RI [ OPTION ]...\n.SH DESCRIPTION\n{}\n",
             version(), roff(program.help));
  printOptions(program);
  fmt::print(".SH COMMANDS\n");
  printCommands(program, program.name);
  fmt::print("{}", kAfterCommands);
  return kExitGood;
}

// Prints the completions of the last word. For a value there are none, so the shell offers files.
int printCompletions(const CommandOutline& program, std::span<const std::string> words) {
  const CommandOutline* command = &program;
  for (const std::string& word : words.first(words.size() - 1)) {
    const auto inner = std::ranges::find(command->commands, word, &CommandOutline::name);
    command = inner != command->commands.end() ? &*inner : command;
  }
  std::vector<std::string> candidates;
  for (const CommandOutline& inner : command->commands) {
    candidates.push_back(inner.name);
  }
  if (words.back().starts_with('-')) {
    candidates = {"--help"};
    for (const Option& option : command->options) {
      candidates.insert(candidates.end(), option.names.begin(), option.names.end());
    }
  }
  for (const std::string& candidate : candidates) {
    if (candidate.starts_with(words.back())) {
      fmt::print("{}\n", candidate);
    }
  }
  return kExitGood;
}

} // namespace

void addShellHelp(Command app) {
  app.add("man", "Print the man page", "man | man -l -",
          [app] { return printManPage(app.outline()); });
  const auto words = std::make_shared<std::vector<std::string>>();
  app.add("complete", "List what may end a command line, for a shell", "complete -- journal s",
          [app, words] { return printCompletions(app.outline(), *words); })
      .hidden()
      .words("words", "WORD", *words, verbatim, "The words after the program's name")
      .required();
}

} // namespace warmgate::cli
