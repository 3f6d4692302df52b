#include "tools/cli/journal_command.h"

#include <cerrno>
#include <cstdio>
#include <system_error>

#include <fmt/core.h>

#include "journal/lookup.h"
#include "journal/story.h"
#include "journal/text.h"
#include "journal/verify.h"
#include "tools/cli/exit_status.h"

namespace warmgate::cli {
namespace {

void complain(std::string_view message) {
  std::fputs(fmt::format("warmgate: {}\n", message).c_str(), stderr);
}

// A result that did not arrive whole must not look like success.
bool print(const std::string& result) {
  if (std::fputs(result.c_str(), stdout) == EOF || std::fflush(stdout) == EOF) {
    complain("cannot write the result: " + std::generic_category().message(errno));
    return false;
  }
  return true;
}

} // namespace

int runJournalShow(const std::filesystem::path& dir, const std::string& id, bool json) {
  const auto findings = journal::findCalls(dir, id);
  if (!findings) {
    complain(findings.error());
    return kExitFailed;
  }
  if (findings->unreadable_lines > 0) {
    complain(fmt::format("skipped {}; `warmgate journal verify` locates the first",
                         journal::counted(findings->unreadable_lines, "unreadable line")));
  }
  if (findings->more_calls) {
    complain(fmt::format("only the first {} calls with this id are shown", findings->calls.size()));
  }
  if (findings->calls.empty()) {
    complain(fmt::format("no call in {} has the client_rid or rid \"{}\"",
                         journal::printable(dir.native()), journal::printable(id)));
  }
  const bool printed = print(json ? journal::toJson(*findings) : journal::tellStories(*findings));
  return printed && !findings->calls.empty() ? kExitGood : kExitFailed;
}

int runJournalVerify(const std::filesystem::path& dir, bool json) {
  const auto verification = journal::verify(dir);
  if (!verification) {
    complain(verification.error());
    return kExitFailed;
  }
  const bool printed =
      print(json ? journal::toJson(*verification) : journal::describe(*verification));
  return printed && !verification->fault ? kExitGood : kExitFailed;
}

} // namespace warmgate::cli
