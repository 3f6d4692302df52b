#include "config/source.h"

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdio>
#include <memory>
#include <system_error>

#include <fmt/core.h>

#include "config/base/text.h"

namespace warmgate::config {
namespace {

constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";

// What word processors, chat programs and web pages put in place of ASCII.
struct LookAlike {
  std::string_view character;
  bool fine_inside_a_word;
  std::string_view cause;
};

constexpr std::string_view kCurlyQuote = "a curly quote; use a straight one (\" or ')";
constexpr std::string_view kLongDash = "a typographic dash; use a hyphen (-)";
constexpr std::string_view kWideSpace =
    "a special space, such as a no-break one; use a plain space";
constexpr std::string_view kInvisible = "an invisible character; type this line again";

constexpr auto kLookAlikes = std::to_array<LookAlike>({
    {"\u2018", true, kCurlyQuote},
    {"\u2019", true, kCurlyQuote},
    {"\u201c", false, kCurlyQuote},
    {"\u201d", false, kCurlyQuote},
    {"\u201e", false, kCurlyQuote},
    {"\u2013", true, kLongDash},
    {"\u2014", true, kLongDash},
    {"\u00a0", false, kWideSpace},
    {"\u202f", false, kWideSpace},
    {"\u3000", false, kWideSpace},
    {"\u200b", false, kInvisible},
    {kByteOrderMark, false, kInvisible},
});

struct Flaw {
  size_t offset;
  std::string_view cause;
};

struct CloseFile {
  void operator()(std::FILE* file) const { std::fclose(file); }
};

// UTF-32 starts in the same ways.
bool isUtf16(std::string_view bytes) {
  return bytes.starts_with("\xff\xfe") || bytes.starts_with("\xfe\xff") ||
         (bytes.size() >= 2 && (bytes[0] == '\0') != (bytes[1] == '\0'));
}

// Stops at a comment, which may hold anything.
std::optional<Flaw> findLookAlike(std::string_view line) {
  for (size_t at = 0, length = 0; at < line.size(); at += length) {
    const bool starts_word =
        at == 0 || std::string_view(" \t[{,").find(line[at - 1]) != std::string_view::npos;
    if (starts_word && line[at] == '#') {
      break;
    }
    length = utf8Length(line.substr(at));
    if (length == 0) {
      return Flaw{at, "this is not UTF-8; save the file as UTF-8"};
    }
    const auto* found =
        std::ranges::find(kLookAlikes, line.substr(at, length), &LookAlike::character);
    if (found != kLookAlikes.end() && (starts_word || !found->fine_inside_a_word)) {
      return Flaw{at, found->cause};
    }
  }
  return std::nullopt;
}

std::optional<Flaw> findFlaw(std::string_view line, bool tabs_allowed) {
  const auto* control =
      std::ranges::find_if(line, [](char c) { return isControl(c) && c != '\t'; });
  if (control != line.end()) {
    return Flaw{static_cast<size_t>(control - line.begin()), "a control character; remove it"};
  }
  const size_t tab = line.substr(0, line.find_first_not_of(" \t-")).find('\t');
  if (tab != std::string_view::npos && !tabs_allowed) {
    return Flaw{tab, "a tab; YAML is indented with spaces only"};
  }
  if (line.starts_with("```")) {
    return Flaw{0, "a Markdown fence; remove this line"};
  }
  return findLookAlike(line);
}

std::optional<std::string> cleanLines(std::string_view text, Report& report) {
  const bool is_json = trim(text).starts_with('{'); // Where indentation means nothing.
  std::string clean;
  bool flawed = false;
  for (size_t number = 1; !text.empty(); ++number) {
    std::string_view line = takeLine(text);
    // The parser trips on a tab even in a blank line, or before a comment.
    line = trim(line).starts_with('#') ? "" : line.substr(0, line.find_last_not_of(" \t") + 1);
    if (const auto flaw = findFlaw(line, is_json)) {
      report.add({number, flaw->offset + 1}, std::string(flaw->cause));
      flawed = true;
    }
    clean.append(line).push_back('\n');
  }
  // The parser notices a quote that is never closed only if no newline ends the text.
  clean.resize(clean.find_last_not_of('\n') + 1);
  return flawed ? std::nullopt : std::optional(std::move(clean));
}

} // namespace

Result<std::string> readSource(const std::filesystem::path& file, size_t most) {
  const std::unique_ptr<std::FILE, CloseFile> stream(std::fopen(file.c_str(), "rbe"));
  std::string bytes;
  std::array<char, 4 * kKiB> block{};
  for (size_t read = 1; stream && read > 0 && bytes.size() <= most;) {
    read = std::fread(block.data(), 1, block.size(), stream.get());
    bytes.append(block.data(), read);
  }
  if (!stream || std::ferror(stream.get()) != 0) {
    return fail("cannot read the file: " + std::generic_category().message(errno));
  }
  if (bytes.size() > most) {
    return fail("the file is larger than " + describeSize(most));
  }
  return bytes;
}

Result<std::string_view> textOfFile(std::string_view bytes) {
  if (isUtf16(bytes)) {
    return fail("the file looks like UTF-16; save it as UTF-8");
  }
  while (bytes.starts_with(kByteOrderMark)) {
    bytes.remove_prefix(kByteOrderMark.size());
  }
  return bytes;
}

std::string_view takeLine(std::string_view& text) {
  const std::string_view line = text.substr(0, text.find_first_of("\r\n"));
  text.remove_prefix(line.size());
  text.remove_prefix(text.starts_with("\r\n") ? 2 : std::min<size_t>(1, text.size()));
  return line;
}

std::optional<std::string_view> pastingFlawIn(std::string_view line) {
  const std::optional<Flaw> flaw = findFlaw(line, true);
  return flaw ? std::optional(flaw->cause) : std::nullopt;
}

std::optional<std::string> cleanSource(std::string_view bytes, Report& report) {
  const auto text = textOfFile(bytes);
  if (!text) {
    report.add({1, 1}, text.error());
    return std::nullopt;
  }
  return cleanLines(*text, report);
}

} // namespace warmgate::config
