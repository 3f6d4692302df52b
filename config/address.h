#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "config/base/result.h"

namespace warmgate::config {

struct HostPort {
  std::string host; // A name or an address; IPv6 without brackets.
  uint16_t port = 0;

  // "host:port", with brackets around an IPv6 address.
  std::string text() const;
  // Whether only this machine can reach it. No name is resolved: only "localhost" counts.
  bool isLoopback() const;
  bool isIpAddress() const;
  bool operator==(const HostPort&) const = default;
};

// Reads "127.0.0.1:8080" or "[::1]:8080". Port 0 asks for any free port.
Result<HostPort> parseHostPort(std::string_view text);

// The same, where the port may be left out.
Result<HostPort> parseHostPortOr(std::string_view text, uint16_t usual_port);

// Where an endpoint is served.
struct Url {
  bool https = false;
  HostPort address;
  std::string authority;   // The Host header.
  std::string path;        // Without a trailing slash; may be empty.
  bool versioned = false;  // The path holds a segment such as "v1", which replaces the client's.
  std::string api_version; // For Azure, which wants it in each query.

  // The upstream target for a client's, such as "/v1/chat/completions?x=1".
  std::string apiTarget(std::string_view client_target) const;
  // The target for a path that stands beside the API, such as "/props": the version segment and
  // what follows it are left out.
  std::string rootTarget(std::string_view root_path) const;
  // "https://authority", to print before a target.
  std::string origin() const;
  std::string text() const { return origin() + path; }
  // Whether a call goes to the same place through both, as with "http://a" and "http://a:80/v1".
  bool sameBase(const Url& other) const;
  bool operator==(const Url&) const = default;
};

// Reads "http[s]://host[:port][/path][?api-version=V]". No error repeats a credential, query or
// fragment.
Result<Url> parseUrl(std::string_view text);

} // namespace warmgate::config
