#include "gateway/admin/console.h"

#include <algorithm>
#include <span>

#include "gateway/request/local_reply.h"

namespace warmgate {
std::span<const EmbeddedFile> consoleFiles();
}

namespace warmgate::gateway {
namespace {

constexpr std::string_view kFolder = "/console/";
constexpr std::string_view kPage = "index.html";
constexpr std::string_view kPolicy =
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'";

std::string_view typeOf(std::string_view name) {
  if (name.ends_with(".js")) {
    return "text/javascript; charset=utf-8";
  }
  if (name.ends_with(".css")) {
    return "text/css; charset=utf-8";
  }
  return name.ends_with(".svg") ? "image/svg+xml" : "text/html; charset=utf-8";
}

} // namespace

const EmbeddedFile* findConsoleFile(std::string_view path) {
  const std::span<const EmbeddedFile> files = consoleFiles();
  const auto found = std::ranges::find_if(files, [path](const EmbeddedFile& file) {
    return file.name == kPage
               ? path == "/"
               : path.starts_with(kFolder) && path.substr(kFolder.size()) == file.name;
  });
  return found != files.end() ? &*found : nullptr;
}

void sendConsoleFile(http::ServerStream& client, const EmbeddedFile& file) {
  http::Headers headers;
  headers.add("content-security-policy", kPolicy);
  headers.add("referrer-policy", "same-origin");
  sendPage(client, 200, typeOf(file.name), file.content, std::move(headers));
}

} // namespace warmgate::gateway
