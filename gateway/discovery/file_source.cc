#include "gateway/discovery/file_source.h"

#include <sstream>

#include <fmt/core.h>

#include "config/base/text.h"
#include "config/roles.h"
#include "config/source.h"

namespace warmgate::gateway {
namespace {

constexpr Duration kReadInterval = std::chrono::milliseconds(500);

Result<Listed> parseEngine(const std::string& address, std::istream& rest) {
  if (config::contains(address, "://")) {
    return fail(
        "expected HOST or HOST:PORT; the scheme and the path are those of the endpoint's url");
  }
  const auto parsed = config::parseHostPortOr(address, 0);
  if (!parsed) {
    return fail(parsed.error());
  }
  Listed engine{{config::lowerCase(parsed->host), parsed->port}};
  for (std::string word; rest >> word;) {
    if (config::lowerCase(word) == "drain") {
      engine.presence = config::Presence::Terminating;
    } else if (const auto role = config::parseRole(word); role && !engine.role) {
      engine.role = *role;
    } else {
      return fail(fmt::format(
          "{} does not belong there; a line has one engine, one role at most, and perhaps `drain`",
          config::quote(word)));
    }
  }
  return engine;
}

} // namespace

Result<std::vector<Listed>> parseEngineList(std::string_view bytes) {
  return config::textOfFile(bytes).and_then(
      [](std::string_view text) -> Result<std::vector<Listed>> {
        std::vector<Listed> engines;
        for (size_t number = 1; !text.empty(); ++number) {
          const std::string_view line = config::takeLine(text);
          std::istringstream words{std::string(line.substr(0, line.find('#')))};
          if (std::string address; words >> address) {
            const Result<Listed> engine = parseEngine(address, words);
            if (!engine) {
              return fail(fmt::format("line {}: {}", number, engine.error()));
            }
            engines.push_back(*engine);
          }
        }
        return engines;
      });
}

FileSource::FileSource(net::EventLoop& loop, const config::Endpoint& declared,
                       std::function<void()> on_change)
    : ListSource(declared.sourceName(), std::move(on_change)), loop_(loop),
      file_(declared.members_file), next_read_(loop, [this](short) { read(); }) {
  next_read_.runSoon();
}

void FileSource::read() {
  reader_.loop().post([&loop = loop_, file = file_, source = std::weak_ptr(self_)] {
    loop.post([source, bytes = config::readSource(file, kMiB)] {
      if (const auto self = source.lock()) {
        (*self)->onRead(bytes);
      }
    });
  });
}

// A change counts once it has been read twice, so that a list is not taken while it is written.
void FileSource::onRead(Result<std::string> bytes) {
  next_read_.runAfter(kReadInterval);
  const bool is_settled = !last_read_ || *last_read_ == bytes;
  if (is_settled && !is_taken_) {
    // A failed command leaves an empty file too.
    const bool is_ambiguous = bytes && config::trim(*bytes).empty() && !isBlind();
    take(is_ambiguous ? fail("it is empty; to say that there is no engine, write a line of #")
                      : bytes.and_then(parseEngineList));
  }
  is_taken_ = is_settled;
  last_read_ = std::move(bytes);
}

} // namespace warmgate::gateway
