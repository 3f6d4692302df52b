#include <fmt/core.h>

#include "config/text.h"
#include "router/api/scan.h"

namespace warmgate::router {
namespace {

constexpr size_t kNone = std::string_view::npos;
constexpr size_t kMaxPartHeadBytes = 8192;
constexpr size_t kMaxBoundaryBytes = 200;

std::string_view boundaryOf(std::string_view content_type) {
  constexpr std::string_view kParameter = "boundary=";
  const size_t at = config::lowerCase(content_type).find(kParameter);
  std::string_view boundary = at == kNone ? "" : content_type.substr(at + kParameter.size());
  if (boundary.starts_with('"')) {
    return boundary.substr(1, boundary.find('"', 1) - 1);
  }
  return config::trim(boundary.substr(0, boundary.find(';')));
}

bool namesModel(std::string_view part_head) {
  std::string head = config::lowerCase(part_head);
  std::erase_if(head, [](char c) { return c == ' ' || c == '\t' || c == '"'; });
  head += "\r";
  return head.find(";name=model\r") != kNone || head.find(";name=model;") != kNone;
}

} // namespace

Result<ScannedBody> scanForm(std::string_view content_type, std::string_view body) {
  const std::string_view boundary = boundaryOf(content_type);
  if (boundary.empty() || boundary.size() > kMaxBoundaryBytes) {
    return fail("the form's content-type has no usable boundary");
  }
  const std::string delimiter = fmt::format("\r\n--{}", boundary);
  ScannedBody scanned{.readable = false, .layout = {.api = Api::OtherOpenAi, .is_form = true}};
  size_t begin = body.find(delimiter.substr(2));
  for (size_t end = 0; begin != kNone && (end = body.find(delimiter, begin + 2)) != kNone;
       begin = end) {
    const std::string_view part = Span{begin, end}.in(body);
    const size_t head_bytes = part.substr(0, kMaxPartHeadBytes).find("\r\n\r\n");
    if (head_bytes == kNone) {
      return fail("a part of the form has no end to its headers");
    }
    if (!namesModel(part.substr(0, head_bytes))) {
      continue;
    }
    if (!scanned.model.empty()) {
      return fail("`model` appears twice in the form");
    }
    scanned.layout.model = {begin + head_bytes + 4, end};
    scanned.model = scanned.layout.model.in(body).substr(0, kMaxModelBytes + 1);
    if (scanned.model.empty() || scanned.model.size() > kMaxModelBytes) {
      return fail(fmt::format("`model` must be a name of 1 to {} bytes", kMaxModelBytes));
    }
  }
  return scanned;
}

} // namespace warmgate::router
