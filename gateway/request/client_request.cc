#include "gateway/request/client_request.h"

#include <cstring>

#include "config/base/text.h"
#include "gateway/request/forwarding.h"

namespace warmgate::gateway {

std::string_view encodingOf(const http::RequestHead& head) {
  const std::string_view name = head.headers.find("content-encoding").value_or("");
  return http::equalsIgnoringCase(name, "identity") ? "" : name;
}

bool ClientRequest::allocate(size_t capacity) {
  if (buffer_ && capacity == capacity_) {
    return true;
  }
  // Unlike a string, `realloc` touches no page before the body fills it.
  char* grown = static_cast<char*>(std::realloc(buffer_.get(), capacity + router::kScanPadding));
  if (grown == nullptr) {
    return false;
  }
  std::ignore = buffer_.release();
  buffer_.reset(grown);
  parsed.body = {grown, bodySize()};
  capacity_ = capacity;
  return true;
}

std::shared_ptr<const char> ClientRequest::shareBody() {
  if (buffer_) {
    shared_buffer_ = std::move(buffer_);
  }
  return shared_buffer_;
}

void ClientRequest::append(std::string_view bytes) {
  if (bytes.data() != freeSpace().data()) {
    std::memcpy(freeSpace().data(), bytes.data(), bytes.size());
  }
  parsed.body = {buffer_.get(), bodySize() + bytes.size()};
}

Result<void, Refusal> ClientRequest::scanBody(const router::Hasher& hasher,
                                              router::ScanMemo* memo) {
  const router::Api api = parsed.api;
  const std::string_view body = parsed.body;
  router::ScannedBody& scan = parsed.scan;
  credential_ = credentialOf(head_, hasher);
  sender_ = !keyName().empty() ? hasher.of(keyName()) : credential_;
  std::memset(freeSpace().data(), 0, router::kScanPadding);
  const bool is_conversation = head_.path().starts_with("/v1/conversations");
  if ((api == router::Api::Stored && !is_conversation) ||
      (!parsed.dialect().isGated() && body.empty())) {
    scan.layout.stores = is_conversation;
    return {}; // It names no model, and no other stored id.
  }
  constexpr std::string_view kForm = "multipart/form-data";
  const std::string_view type = parsed.dialect().isGated() || is_conversation
                                    ? ""
                                    : head_.headers.find("content-type").value_or("");
  // Each sender has its own part of the memo, so a scan's speed tells nothing of another's prompts.
  auto scanned = http::equalsIgnoringCase(type.substr(0, kForm.size()), kForm)
                     ? router::scanForm(type, body)
                 : memo != nullptr ? router::scanBody(api, body, hasher, *memo, sender_)
                                   : router::scanBody(api, body, hasher);
  if (!scanned) {
    return fail(Refusal{scanned.error().code, scanned.error().message});
  }
  scan = std::move(*scanned);
  forEachParameter(head_, [&scan](const std::string& name, const std::string& value, auto) {
    if (name == "model") {
      scan.addOtherModel(value);
    }
  });
  // A server that expects a form would look for its fields inside the JSON's strings.
  if (config::contains(config::lowerCase(type), "urlencoded") && config::contains(body, "&")) {
    scan.addOtherModel("");
  }
  scan.layout.stores |= is_conversation; // A conversation stores its items.
  return {};
}

} // namespace warmgate::gateway
