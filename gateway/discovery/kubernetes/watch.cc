#include "gateway/discovery/kubernetes/watch.h"

#include <algorithm>

#include <fmt/format.h>

#include "config/base/text.h"
#include "config/source.h"
#include "gateway/net/clock.h"
#include "gateway/net/tls/tls_context.h"

namespace warmgate::gateway::kubernetes {
namespace {

using namespace std::chrono_literals;

constexpr size_t kMaxUnreadBytes = 32 * kMiB;
constexpr size_t kMaxObjects = 32'768;
constexpr size_t kMaxMessageBytes = 400;
// The server ends a watch after 50 s, so a longer silence means that the connection is lost.
constexpr config::Timeouts kTimeouts{.first_byte = 15s, .idle = 65s};
constexpr Duration kLongestBackoff = 4s;
// A rolling update changes many objects at once.
constexpr Duration kGathering = 20ms;

std::string escaped(std::string_view text) {
  std::string query;
  for (const char byte : text) {
    query += config::isLetter(byte) || config::isDigit(byte)
                 ? std::string(1, byte)
                 : fmt::format("%{:02X}", static_cast<unsigned char>(byte));
  }
  return query;
}

// Most of an object is of no use here.
Json pruned(Json object) {
  for (Json& part : object.items) {
    std::erase_if(part.items, [](const Json& member) {
      return member.key == "managedFields" || member.key == "annotations" ||
             member.key == "volumes" || member.key.ends_with("ontainers") ||
             member.key.ends_with("ontainerStatuses");
    });
  }
  return object;
}

} // namespace

Watch::Watch(net::EventLoop& loop, config::Kubernetes settings,
             std::vector<config::HostPort> resolvers, Collection collection, OnNews on_news)
    : loop_(loop), settings_(std::move(settings)), resolvers_(std::move(resolvers)),
      collection_(std::move(collection)), on_news_(std::move(on_news)),
      next_request_(
          loop,
          [this](short) { ask().or_else([this](const std::string& cause) { giveUp(cause); }); }),
      tell_(loop, [this](short) {
        is_telling_ = false;
        on_news_(&objects_, "");
      }) {
  next_request_.runSoon();
}

Result<std::string> Watch::readAccount(std::string_view name) const {
  const std::filesystem::path file = settings_.account / name;
  return config::readSource(file, kMiB)
      .map([](const std::string& text) { return std::string(config::trim(text)); })
      .map_error([&file](const std::string& cause) {
        return fmt::format("{}: {}", file.native(), cause);
      });
}

// The account's files are read for each request, since the kubelet rotates them.
Result<void> Watch::ask() {
  const config::Url& api = settings_.api;
  const auto in_namespace =
      settings_.in_namespace.empty() ? readAccount("namespace") : settings_.in_namespace;
  // Plain HTTP is for `kubectl proxy`, and must not carry a token.
  const auto token = api.https ? readAccount("token") : std::string();
  const auto tls =
      !api.https ? nullptr : readAccount("ca.crt").and_then([this](const std::string& pem) {
        return net::TlsContext::make(net::TlsContext::Role::Client,
                                     {.ca = {settings_.account / "ca.crt", pem}});
      });
  if (!in_namespace || !token || !tls) {
    return fail(!token ? token.error() : !tls ? tls.error() : in_namespace.error());
  }
  if (std::ranges::any_of(*token, config::isControl)) {
    return fail("the account's token has a control character");
  }
  exchange_.reset();
  pool_.emplace(loop_, http::Origin{.address = api.address,
                                    .authority = api.authority,
                                    .timeouts = kTimeouts,
                                    .tls = *tls,
                                    .resolvers = resolvers_,
                                    .http1_only = true});
  const std::string mode =
      version_.empty() ? "limit=100&continue=" + escaped(next_page_)
                       : "watch=1&allowWatchBookmarks=true&timeoutSeconds=50&resourceVersion=" +
                             escaped(version_);
  http::Request request{.method = "GET",
                        .target = fmt::format("{}{}/namespaces/{}/{}?{}={}&{}", api.path,
                                              collection_.group, escaped(*in_namespace),
                                              collection_.resource, collection_.filter,
                                              escaped(collection_.selector), mode),
                        .keep_alive = false};
  request.headers.add("accept", "application/json");
  if (api.https) {
    request.headers.add("authorization", "Bearer " + *token);
  }
  unread_.clear();
  asked_at_ = net::now();
  ResponseHandler& handler = *this;
  exchange_.emplace(*pool_, std::move(request), handler);
  return {};
}

void Watch::onResponseBody(std::string_view bytes) {
  if (unread_.size() + bytes.size() > kMaxUnreadBytes) {
    giveUp("an answer exceeds " + describeSize(kMaxUnreadBytes));
    return;
  }
  unread_ += bytes;
  if (version_.empty() || status_ != 200 || !config::contains(bytes, "\n")) {
    return;
  }
  const std::string lines = unread_.substr(0, unread_.rfind('\n') + 1);
  unread_.erase(0, lines.size());
  for (std::string_view rest = lines; !rest.empty();) {
    if (!takeEvent(config::takeLine(rest))) {
      // It has expired, which is usual and no trouble.
      giveUp("");
      return;
    }
  }
}

bool Watch::takeEvent(std::string_view line) {
  const Json event = Json::parse(line).value_or(Json());
  const std::string& type = event["type"].text;
  const Json& metadata = event["object"]["metadata"];
  if (type == "ERROR" || metadata["resourceVersion"].text.empty() ||
      objects_.size() > kMaxObjects) {
    return false;
  }
  version_ = metadata["resourceVersion"].text;
  if (type == "DELETED") {
    objects_.erase(metadata["name"].text);
  } else if (type != "BOOKMARK") {
    objects_[metadata["name"].text] = pruned(event["object"]);
  }
  if (type != "BOOKMARK" && !std::exchange(is_telling_, true)) {
    tell_.runAfter(kGathering);
  }
  return true;
}

void Watch::onResponseEnd() {
  exchange_.reset();
  const Json body = Json::parse(unread_).value_or(Json());
  if (status_ != 200) {
    giveUp(status_ == 410 ? ""
                          : fmt::format("the API server answers {}: {}", status_,
                                        body["message"].text.substr(0, kMaxMessageBytes)));
  } else if (version_.empty()) {
    takePage(body);
  } else {
    backoff_ = {};
    next_request_.runAfter(std::max<Duration>(asked_at_ + 1s - net::now(), 0s));
  }
}

void Watch::takePage(const Json& page) {
  const Json& metadata = page["metadata"];
  if (metadata["resourceVersion"].text.empty() || listing_.size() > kMaxObjects) {
    giveUp(listing_.size() > kMaxObjects ? "it has too many objects" : "the answer is no list");
    return;
  }
  for (const Json& item : page["items"].items) {
    listing_[item["metadata"]["name"].text] = pruned(item);
  }
  next_page_ = metadata["continue"].text;
  next_request_.runSoon();
  if (next_page_.empty()) {
    version_ = metadata["resourceVersion"].text;
    objects_ = std::exchange(listing_, {});
    on_news_(&objects_, "");
  }
}

void Watch::giveUp(const std::string& cause) {
  exchange_.reset();
  version_.clear();
  next_page_.clear();
  listing_.clear();
  backoff_ = std::clamp<Duration>(2 * backoff_, 250ms, kLongestBackoff);
  next_request_.runAfter(backoff_);
  if (!cause.empty()) {
    on_news_(nullptr, cause);
  }
}

} // namespace warmgate::gateway::kubernetes
