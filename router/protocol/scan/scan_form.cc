#include <algorithm>

#include <fmt/core.h>

#include "config/base/text.h"
#include "router/protocol/known_keys.h"
#include "router/protocol/scan/scan.h"

namespace warmgate::router {
namespace {

constexpr size_t kNone = std::string_view::npos;
constexpr size_t kMaxPartHeadBytes = 8192;
constexpr size_t kMaxParts = 4096;
constexpr size_t kMaxBoundaryBytes = 200;

// Each of these is strict, since servers read a doubtful form in different ways, and one might find
// a model that was not checked.

size_t countIn(std::string_view text, std::string_view part) {
  size_t count = 0;
  for (size_t at = text.find(part); at != kNone; at = text.find(part, at + 1)) {
    ++count;
  }
  return count;
}

std::string withoutBlanks(std::string_view text) {
  std::string lower = config::lowerCase(text);
  std::erase_if(lower, [](char c) { return c == ' ' || c == '\t'; });
  return lower;
}

std::string_view boundaryOf(std::string_view content_type) {
  constexpr std::string_view kParameter = "boundary=";
  const std::string bare = withoutBlanks(content_type);
  const size_t at = config::lowerCase(content_type).find(kParameter);
  if (at == kNone || countIn(bare, ";boundary") != 1 ||
      bare.find(";boundary=") + 1 != bare.find(kParameter) || bare.find('\\') != kNone) {
    return "";
  }
  const std::string_view boundary = content_type.substr(at + kParameter.size());
  if (boundary.starts_with('"')) {
    return boundary.substr(1, boundary.find('"', 1) - 1);
  }
  return config::trim(boundary.substr(0, boundary.find(';')));
}

// In lower case, and without an index such as "[]".
Result<std::string> nameOf(std::string_view part_head) {
  constexpr std::string_view kParameter = ";name=";
  std::string head = withoutBlanks(part_head);
  std::erase_if(head, [](char c) { return c == '"' || c == '\n'; });
  const size_t at = head.find(kParameter);
  std::string name = at == kNone ? "" : head.substr(at + kParameter.size());
  name.erase(std::min(name.find_first_of(";\r"), name.size()));
  const bool is_folded = countIn(part_head, "\n ") + countIn(part_head, "\n\t") > 0;
  if (name.empty() || name.find_first_of("\\%'?") != kNone || is_folded ||
      countIn(head, kParameter) + countIn(head, ";name*") != 1 ||
      countIn(part_head, "\n") != countIn(part_head, "\r\n")) {
    return fail(R"(each part of the form needs one plain name, as in name="model")");
  }
  name.erase(std::min(name.find('['), name.size()));
  if (name == "model" &&
      (countIn(head, "encoding:base64") + countIn(head, "encoding:quoted") > 0)) {
    return fail("the form's `model` must not have a transfer encoding");
  }
  return name;
}

Result<void> readPart(Span part, std::string_view body, ScannedBody& scanned) {
  const size_t head_bytes = part.in(body).substr(0, kMaxPartHeadBytes).find("\r\n\r\n");
  if (head_bytes == kNone) {
    return fail("a part of the form has no end to its headers");
  }
  const Result<std::string> name = nameOf(part.in(body).substr(0, head_bytes));
  if (!name) {
    return fail(name.error());
  }
  const Span value{part.begin + head_bytes + 4, part.end};
  const auto* known = findKey(*name);
  if (known != nullptr && known->role == KeyRole::OtherModels) {
    scanned.addOtherModel(value.in(body).substr(0, kMaxModelBytes));
  }
  if (known != nullptr && known->role == KeyRole::Steering) {
    scanned.layout.steering.push_back(part);
  }
  if (*name != "model") {
    return {};
  }
  if (!scanned.model.empty()) {
    return fail("`model` appears twice in the form");
  }
  scanned.layout.model = value;
  scanned.model = value.in(body).substr(0, kMaxModelBytes + 1);
  if (scanned.model.empty() || scanned.model.size() > kMaxModelBytes) {
    return fail(fmt::format("`model` must be a name of 1 to {} bytes", kMaxModelBytes));
  }
  return {};
}

Result<ScannedBody> readForm(std::string_view content_type, std::string_view body) {
  const std::string_view boundary = boundaryOf(content_type);
  if (boundary.empty() || boundary.size() > kMaxBoundaryBytes) {
    return fail("the form's content-type has no usable boundary");
  }
  const std::string delimiter = fmt::format("--{}", boundary);
  ScannedBody scanned{.readable = false, .layout = {.api = Api::OtherOpenAi, .is_form = true}};
  size_t begin = body.find(delimiter);
  if (begin == kNone || body.substr(0, begin).find('{') != kNone) {
    return fail("the form does not begin with its boundary");
  }
  for (size_t parts = 0; !body.substr(begin + delimiter.size()).starts_with("--"); ++parts) {
    const size_t next = body.find(delimiter, begin + delimiter.size());
    if (next == kNone || body.substr(next - 2, 2) != "\r\n" || parts == kMaxParts) {
      return fail(fmt::format("a form has up to {} parts, and each ends with CRLF and the boundary",
                              kMaxParts));
    }
    if (const auto read = readPart({begin, next - 2}, body, scanned); !read) {
      return fail(read.error());
    }
    begin = next;
  }
  if (body.find(delimiter, begin + 1) != kNone) {
    return fail("the form goes on after its last boundary");
  }
  return scanned;
}

} // namespace

Result<ScannedBody, ScanError> scanForm(std::string_view content_type, std::string_view body) {
  return readForm(content_type, body).map_error([](const auto& cause) {
    return ScanError{.message = cause};
  });
}

} // namespace warmgate::router
