#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "config/access.h"
#include "config/address.h"
#include "config/base/units.h"
#include "config/engine_profile.h"
#include "config/proxy.h"
#include "config/redis_url.h"

namespace warmgate::config {

enum class GateMode : uint8_t { Auto, Always, Off };
enum class Policy : uint8_t { Prefix, LeastLoad, RoundRobin };
enum class Role : uint8_t { Both, Prefill, Decode, Auto };
enum class Discover : uint8_t { None, Dns, Kubernetes, File };
// What discovery says of a member. A vacant one stands for an empty set, and calls wait at it.
enum class Presence : uint8_t { Ready, Unready, Terminating, Vacant };
enum class JournalSync : uint8_t { Durable, Interval, Strict };

// As written in the file: "always", "least_load".
std::string_view name(GateMode mode);
std::string_view name(Policy policy);
std::string_view name(Role role);
std::string_view name(JournalSync sync);

// `pattern` is an exact name, or a glob with * and ?.
bool globMatches(std::string_view pattern, std::string_view text);

// A setting that depends on the model. The first pattern that matches counts.
template <typename T>
struct ByModel {
  std::vector<std::pair<std::string, T>> entries;

  std::optional<T> find(std::string_view model) const {
    for (const auto& [pattern, value] : entries) {
      if (globMatches(pattern, model)) {
        return value;
      }
    }
    return std::nullopt;
  }
  bool operator==(const ByModel&) const = default;
};

// In millionths of a dollar for a million tokens.
struct Prices {
  int64_t input = 0;
  int64_t output = 0;
  std::optional<int64_t> cache_read;
  std::optional<int64_t> cache_write; // For the provider's usual lifetime.
  std::optional<int64_t> cache_write_1h;
  std::optional<int64_t> cache_write_12h;

  bool operator==(const Prices&) const = default;
};

struct Timeouts {
  Duration connect = std::chrono::seconds(5);
  Duration first_byte = std::chrono::minutes(10);
  Duration idle = std::chrono::minutes(5);

  bool operator==(const Timeouts&) const = default;
};

// An absent setting takes the default of the engine kind.
struct Cache {
  std::optional<Duration> lifetime;
  std::optional<Duration> release_delay;
  ByModel<size_t> min_tokens;
  std::optional<bool> breakpoints;
  std::optional<size_t> tokens; // Its size, in place of what the engine says.

  bool operator==(const Cache&) const = default;
};

// A PEM file, read along with the config so that a reload takes both or neither.
struct PemFile {
  std::filesystem::path path; // Empty if there is none.
  std::string text;           // Never print it.

  explicit operator bool() const { return !path.empty(); }
  bool operator==(const PemFile&) const = default;
};

// One side of a TLS connection.
struct Tls {
  PemFile cert; // What it presents, with `key`.
  PemFile key;
  PemFile ca; // Whom it trusts.

  bool operator==(const Tls&) const = default;
};

constexpr size_t kMaxRanks = 256;

// Where an engine publishes what enters and leaves its cache, on its own host.
struct KvEvents {
  uint16_t port = 0;
  std::optional<uint16_t> replay_port;

  KvEvents atRank(size_t rank) const;
  bool operator==(const KvEvents&) const = default;
};

// Where an endpoint's members are listed. It has one of `service`, `selector` and `inference_pool`.
struct Kubernetes {
  Url api;
  std::filesystem::path account = "/var/run/secrets/kubernetes.io/serviceaccount";
  std::string in_namespace; // Empty is the account's.
  std::string service;
  std::string selector;
  std::string inference_pool;
  std::string port; // The name of one of a Service's ports.
  std::string role_label = "warmgate/role";

  bool operator==(const Kubernetes&) const = default;
};

using HeaderList = std::vector<std::pair<std::string, std::string>>;

struct Endpoint {
  std::string name;
  Url url;
  EngineKind engine = EngineKind::Auto;
  std::string api_key_source; // The variable or the file.
  std::string api_key;        // Never print it.
  std::string api_key_header; // Empty for those that its API takes.
  HeaderList headers;         // For every request. Never print them.
  Discover discover = Discover::None;
  std::optional<Kubernetes> kubernetes;
  std::filesystem::path members_file;
  Presence presence = Presence::Ready;
  std::string address; // Of one that was discovered. The URL still names the server.
  Role role = Role::Both;
  uint16_t bootstrap_port = 8998;
  std::optional<KvEvents> kv_events;
  bool finds_kv_events = true; // It takes their ports from the engine, if none are given.
  std::optional<size_t> ranks; // Absent is `auto`.
  std::optional<size_t> rank;  // Of a member that stands for one data-parallel rank.
  size_t of_ranks = 1;
  size_t max_in_flight = 256;
  bool has_own_limit = false; // If so, ranks share `max_in_flight`.
  bool folds_system_turns = false;
  Duration health_interval = std::chrono::seconds(2);
  Timeouts timeouts;
  Cache cache;
  Tls tls;
  std::optional<Proxy> proxy;
  // For these three, absent is `auto`.
  std::optional<bool> ask_usage;
  std::optional<bool> forward_credential;
  std::optional<bool> strip_attribution;
  bool metered = false;           // Someone else bills for each token.
  std::vector<std::string> apis;  // By name. Empty is `auto`.
  std::vector<std::string> paths; // Patterns, for what it serves beyond inference.
  ByModel<Prices> prices;

  // Recognizes known providers by their URLs, and marks them as metered unless `is_metered` is set.
  void applyProviderDefaults(std::optional<bool> is_metered = std::nullopt);
  bool discovers() const { return discover != Discover::None; }
  // Where its members are listed, for people.
  std::string sourceName() const;
  // With the address in place of the name, if it was discovered.
  std::string location() const;
  const std::string& host() const { return address.empty() ? url.address.host : address; }
  // The profile of the configured engine, which may still be `auto`.
  const EngineProfile& profile() const { return profileOf(engine); }
  // Whether someone else runs it.
  bool isThirdParty() const { return metered || profile().isHosted(); }
  // For a path that is not one of the providers' inference paths.
  bool listsPath(std::string_view path) const;
  // The same for all ranks of one server.
  std::string_view serverName() const;
  bool isNamed(std::string_view text) const { return text == name || text == serverName(); }
  // The member for one of so many ranks.
  Endpoint atRank(size_t number, size_t of) const;
  bool operator==(const Endpoint&) const = default;
};

struct Prewarm {
  GateMode mode = GateMode::Auto;
  size_t min_prefix_tokens = 1024;
  std::optional<Duration> hold_max; // Absent is `auto`.
  bool shared_by_keys = false;
  size_t rewarm = 16;
  bool renew = false;
  bool mark = false;
  std::optional<Duration> drain = std::chrono::seconds(30); // Absent is `off`.

  // `rewarm: 0` promises that no text is kept.
  bool warmsDrains() const { return drain && rewarm > 0; }
  bool operator==(const Prewarm&) const = default;
};

struct Queue {
  size_t max_waiting = 4096;
  Duration max_wait = std::chrono::seconds(60);

  bool operator==(const Queue&) const = default;
};

struct Fallback {
  size_t endpoint = 0;
  std::string model;             // Empty means the route's `upstream_model`.
  std::optional<Duration> after; // The time in the queue at which a call moves here.

  bool operator==(const Fallback&) const = default;
};

// A request body to keep warm, read along with the config.
struct PinnedFile {
  std::filesystem::path path;
  std::string body; // Never print it.

  bool operator==(const PinnedFile&) const = default;
};

struct Sessions {
  bool admission = true;
  std::optional<Duration> max_pause; // Absent is `auto`.

  bool operator==(const Sessions&) const = default;
};

// One side of a canary. Each side is a route of its own, and they stand next to each other.
struct Variant {
  std::string name;
  std::string route_id;
  double weight = 1;
  size_t index = 0;
  size_t count = 0;

  bool operator==(const Variant&) const = default;
};

struct Route {
  std::string model;             // An exact name, or a glob with * and ?.
  std::string upstream_model;    // Empty keeps the client's.
  std::vector<size_t> endpoints; // Positions in Config::endpoints.
  std::vector<Fallback> fallback;
  size_t retries = 1;
  Policy policy = Policy::Prefix;
  Prewarm prewarm;
  std::vector<PinnedFile> pinned;
  Queue queue;
  Sessions sessions;
  size_t split_min_tokens = 512;
  bool replies_with_clients_model = false;
  bool translates = true;
  std::optional<Duration> slo_ttft;
  std::optional<Duration> slo_tpot;
  std::optional<Variant> variant;

  // It tells a route's variants apart, and outlasts a reload.
  const std::string& id() const { return variant ? variant->route_id : model; }
  std::string_view variantName() const { return variant ? std::string_view(variant->name) : ""; }
  // All sides of a route of a config, which may be only itself.
  std::span<const Route> sides() const {
    return variant ? std::span(this - variant->index, variant->count) : std::span(this, 1);
  }
  bool matches(std::string_view model_name) const;
  bool isGlob() const;
  // Its own endpoints, then those of `fallback`.
  std::vector<size_t> allEndpoints() const;
  // The name to send to this endpoint. Empty keeps the client's.
  const std::string& modelAt(size_t endpoint) const;
  bool operator==(const Route&) const = default;
};

struct Limits {
  size_t max_body = 64 * kMiB;
  size_t max_buffered = 2 * kGiB;
  size_t max_head = 64 * kKiB;
  size_t max_connections = 16'384;
  size_t max_streams = 256;
  Duration sender_timeout = std::chrono::seconds(60);
  Duration reader_timeout = std::chrono::seconds(60);

  bool operator==(const Limits&) const = default;
};

// Who may use the admin port.
struct AdminAccess {
  std::vector<AdminToken> tokens;
  std::string token;              // Of `token_env`, for commands to present. Never print it.
  std::vector<std::string> hosts; // Names that it may be reached by.
  Tls tls;

  bool operator==(const AdminAccess&) const = default;
};

// The OIDC issuer whose tokens may stand for keys.
struct Jwt {
  std::string issuer; // Exactly as its tokens spell it.
  std::string audience;
  std::string key_claim = "sub";
  std::vector<std::string> algorithms = {"RS256", "ES256"};
  Url url; // Of its discovery document, or of its keys.
  bool discovers = true;
  Tls tls;

  bool operator==(const Jwt&) const = default;
};

struct Journal {
  std::filesystem::path dir = "journal";
  JournalSync sync = JournalSync::Durable;
  size_t rotate = 256 * kMiB;
  bool compress = false;
  std::optional<Duration> retain;                 // Absent is for ever.
  Duration retain_owners = std::chrono::days(90); // Since a stored response was last used.

  bool operator==(const Journal&) const = default;
};

// The Sentinels that know which Redis is the primary.
struct Sentinel {
  std::string primary;
  std::vector<HostPort> others; // Beside the one in the cluster's URL.
  std::string password;         // Never print it.

  bool operator==(const Sentinel&) const = default;
};

// The Redis through which gateways share what is warm.
struct Cluster {
  RedisUrl redis;
  Tls tls;
  std::string secret; // Never print it.
  std::optional<Sentinel> sentinel;

  bool operator==(const Cluster&) const = default;
};

// Where spans go, by OTLP over HTTP.
struct Tracing {
  Url url; // With the whole path.
  Tls tls;
  std::optional<Proxy> proxy;
  HeaderList headers; // Never print them.
  std::string service_name = "warmgate";
  double sample = 1; // The share to trace of calls that arrive without a trace.

  bool operator==(const Tracing&) const = default;
};

constexpr Duration kUsualKeepalive = std::chrono::seconds(45);

// A validated configuration. It is shared as a pointer to const and never changes.
struct Config {
  HostPort listen{"127.0.0.1", 8080};
  Tls tls; // On if it has a certificate.
  HostPort admin_listen{"127.0.0.1", 8081};
  AdminAccess admin;
  std::vector<HostPort> resolvers; // Empty is the system's.
  std::optional<size_t> workers;   // Absent is `auto`: one for each core.
  Duration drain = std::chrono::seconds(60);
  std::optional<Duration> keepalive = kUsualKeepalive; // Absent is `off`.
  Journal journal;
  Limits limits;
  std::optional<Cluster> cluster;
  std::optional<Tracing> tracing;
  std::vector<ClientKey> keys; // If there are none, calls need none.
  std::optional<Jwt> jwt;
  bool allow_anonymous = false;
  std::vector<std::string> cors_origins; // As browsers write them, or "*".
  std::vector<Endpoint> endpoints;
  std::vector<Route> routes;
  bool watch = true;
  std::vector<std::filesystem::path> files; // All that were read for it, its own first.
  int64_t read_at_us = 0;                   // When that began.
  std::string digest;                       // Hex SHA-256 of the text that this was read from.

  // The first route that matches, or null.
  const Route* findRoute(std::string_view model_name) const;
  const Route* routeWithId(std::string_view id) const;
};

} // namespace warmgate::config
