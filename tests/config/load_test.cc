#include <random>

#include <gtest/gtest.h>

#include "config/base/text.h"
#include "config/load.h"
#include "config/source.h"

namespace warmgate::config {
namespace {

using namespace std::chrono_literals;
using Lines = std::vector<std::string>;

const std::filesystem::path kExamples = WARMGATE_CONFIG_EXAMPLES;

std::optional<std::string> environment(const std::string& name) {
  if (name == "HOSTED_KEY" || name == "APP_KEY" || name.ends_with("_API_KEY")) {
    return "secret";
  }
  if (name == "WITH_NEWLINE") {
    return "secret\n";
  }
  return name == "EMPTY" ? std::optional<std::string>("") : std::nullopt;
}

// A valid file, with more keys for the endpoint on line 2, the route on 4 and the top on 5.
std::string with(const std::string& top, const std::string& endpoint = "",
                 const std::string& route = "") {
  return "endpoints:\n- {name: gpu-a, url: 'http://a:1', " + endpoint +
         "}\nroutes:\n- {model: m, endpoints: [gpu-a], " + route + "}\n" + top;
}

Lines problemsOf(const std::string& text) {
  const auto result = loadText(text, "c.yaml", environment);
  Lines lines;
  for (const Problem& problem : result ? Problems() : result.error()) {
    lines.push_back(problem.text);
  }
  return lines;
}

Config load(const std::string& text, const char* file = "c.yaml") {
  EXPECT_EQ(problemsOf(text), Lines()) << text;
  return loadText(text, file, environment).value();
}

void expectOnly(const Lines& lines, const std::string& part) {
  ASSERT_EQ(lines.size(), 1) << part << " in " << testing::PrintToString(lines);
  EXPECT_NE(lines[0].find(part), std::string::npos) << lines[0];
  EXPECT_EQ(lines[0].find("secret"), std::string::npos) << lines[0];
}

void expectProblem(const std::string& text, const std::string& part) {
  expectOnly(problemsOf(text), part);
}

void expectWarning(const std::string& text, const std::string& part) {
  expectOnly(warnings(load(text)), part);
}

TEST(Load, ExamplesAreValidAndRaiseNoWarning) {
  size_t count = 0;
  for (const auto& file : std::filesystem::directory_iterator(kExamples)) {
    if (file.path().extension() == ".yaml") {
      EXPECT_EQ(warnings(load(readSource(file).value())), Lines()) << file;
      ++count;
    }
  }
  EXPECT_GE(count, 2);
}

TEST(Load, EachTopLevelKeyReachesItsField) {
  const Config config = load(with("listen: '[::1]:1'\nadmin: {listen: 'b:2'}\nworkers: 3\n"
                                  "drain: 4s\nlimits: {max_body: 5KiB, max_buffered: 6MiB}"));
  EXPECT_EQ(config.listen.text(), "[::1]:1");
  EXPECT_EQ(config.admin_listen.text(), "b:2");
  EXPECT_EQ(config.workers, 3);
  EXPECT_EQ(config.drain, 4s);
  EXPECT_EQ(config.limits.max_body, 5 * kKiB);
  EXPECT_EQ(config.limits.max_buffered, 6 * kMiB);
}

TEST(Load, EachEndpointKeyReachesItsField) {
  const Config config = load(with("", "engine: llama.cpp, api_key_env: HOSTED_KEY, "
                                      "max_in_flight: 7, health: {interval: 1s}, "
                                      "timeouts: {connect: 2s, first_byte: 3s, idle: 4s}, "
                                      "cache: {lifetime: 5s, release_delay: 0}"));
  const Endpoint& endpoint = config.endpoints.at(0);
  EXPECT_EQ(endpoint.url.origin(), "http://a:1");
  EXPECT_EQ(endpoint.engine, EngineKind::LlamaCpp);
  EXPECT_EQ(endpoint.api_key_source, "HOSTED_KEY");
  EXPECT_EQ(endpoint.api_key, "secret");
  EXPECT_EQ(endpoint.max_in_flight, 7);
  EXPECT_EQ(endpoint.health_interval, 1s);
  EXPECT_EQ(endpoint.timeouts.connect, 2s);
  EXPECT_EQ(endpoint.timeouts.first_byte, 3s);
  EXPECT_EQ(endpoint.timeouts.idle, 4s);
  EXPECT_EQ(endpoint.cache.lifetime, 5s);
  EXPECT_EQ(endpoint.cache.release_delay, 0s);
}

TEST(Load, EachRouteKeyReachesItsField) {
  const Config config = load(with("", "",
                                  "upstream_model: u, queue: {max_waiting: 0, max_wait: 1s}, "
                                  "prewarm: {mode: off, min_prefix_tokens: 2, hold_max: 3s}"));
  const Route& route = config.routes.at(0);
  EXPECT_EQ(route.upstream_model, "u");
  EXPECT_EQ(route.queue.max_waiting, 0);
  EXPECT_EQ(route.queue.max_wait, 1s);
  EXPECT_EQ(route.prewarm.mode, GateMode::Off);
  EXPECT_EQ(route.prewarm.min_prefix_tokens, 2);
  EXPECT_EQ(route.prewarm.hold_max, 3s);
}

TEST(Load, FalseIsOffAsYamlToolsRewriteIt) {
  const Config config = load(with("", "", "prewarm: {mode: false}, sessions: {admission: False}"));
  EXPECT_EQ(config.routes.at(0).prewarm.mode, GateMode::Off);
  EXPECT_FALSE(config.routes.at(0).sessions.admission);
}

TEST(Load, PathsStartAtTheFilesFolder) {
  EXPECT_EQ(load(with(""), "/etc/w/c.yaml").journal.dir, "/etc/w/journal");
  EXPECT_EQ(load(with("journal: {dir: Bob’s}"), "w/c.yaml").journal.dir, "w/Bob’s");
  EXPECT_EQ(load(with("journal: {dir: /j}"), "w/c.yaml").journal.dir, "/j");
  EXPECT_EQ(loadFile(kExamples / "llama-cpp.yaml").value().journal.dir, kExamples / "journal");
}

TEST(Load, DigestIsTheSha256OfTheText) {
  EXPECT_EQ(load(with("")).digest,
            "5fb90bb770b811df26c656508195cd6631f012eb2d605c4c84572817ff671700");
}

TEST(Load, MergesPreferOwnKeysThenEarlierSources) {
  const Config config = load("x-a: &a {max_in_flight: 1, engine: generic}\n"
                             "x-b: &b {<<: *a, engine: auto, url: 'http://b', name: b}\n"
                             "routes: [{model: m, endpoints: [b, a]}]\n"
                             "endpoints: [{<<: [*a, *b], name: a, max_in_flight: 2}, *b]");
  EXPECT_EQ(config.endpoints.at(0).max_in_flight, 2);
  EXPECT_EQ(config.endpoints.at(0).engine, EngineKind::Generic);
  EXPECT_EQ(config.endpoints.at(1).max_in_flight, 1);
  EXPECT_EQ(config.endpoints.at(1).engine, EngineKind::Auto);
  EXPECT_EQ(config.routes.at(0).endpoints, (std::vector<size_t>{1, 0}));
}

TEST(Load, AcceptsFilesAsPeopleSaveThem) {
  for (const std::string& text : {
           "\xef\xbb\xbf" + with("workers: 10"),
           with("admin:\r\n  # listen: a:1\r\nworkers: 10\r\n"),
           with("drain: 30 s\rworkers: '10'\r"),
           with("\t\n\t# “caf\xe9”\nworkers:\t010\t# “caf\xe9”"),
           "---\n" + with("workers: 10\n---\n", "engine: Llama.CPP", "prewarm: {hold_max: AUTO}"),
           std::string("{\n\t\"workers\": 10,\n\t\"endpoints\": [{name: a, url: 'http://a'}],\n"
                       "\t\"routes\": [{model: m, endpoints: [a]}]\n}"),
       }) {
    EXPECT_EQ(load(text).workers, 10) << text;
  }
}

TEST(Load, ReadsValuesAsPeopleTypeThem) {
  const Config config =
      load(with("drain: 30 s\njournal: {compress: True}\nlimits: {max_body: 64MB}",
                "engine: vLLM, max_in_flight: \"8\""));
  EXPECT_EQ(config.drain, 30s);
  EXPECT_TRUE(config.journal.compress);
  EXPECT_EQ(config.limits.max_body, 64'000'000);
  EXPECT_EQ(config.endpoints.at(0).engine, EngineKind::Vllm);
  EXPECT_EQ(config.endpoints.at(0).max_in_flight, 8);
}

TEST(Load, ListsEveryProblemInFileOrder) {
  const Lines expected = {
      R"(c.yaml:2:5: routes[]: unknown key "modle"; did you mean "model"?)",
      R"(c.yaml:3:17: routes[].endpoints[]: no endpoint is named "gpu_a"; did you mean "gpu-a"?)",
      R"(c.yaml:7:13: endpoints[].engine: unknown value "llamacpp"; did you mean "llama.cpp"?)",
      R"(c.yaml:8:5: endpoints[]: repeated name "gpu-a"; the first is on line 5)",
      R"(c.yaml:8:5: endpoints[]: the key "url" is missing)",
      R"(c.yaml:9:1: drain: the value is missing)",
      R"(c.yaml:11:1: repeated key "drain"; the first is on line 9)",
  };
  EXPECT_EQ(problemsOf("routes:\r\n  - modle: m\r\n    endpoints: [gpu_a]\r\n"
                       "endpoints:\n  - name: gpu-a\n    url: http://a\n    engine: llamacpp\n"
                       "  - name: gpu-a\ndrain:\n\ndrain: 1s"),
            expected);
}

TEST(Load, NamesWhatIsWrongWithAValue) {
  expectProblem(with("drain: 30"), "c.yaml:5:8: drain: \"30\" has no unit; write 30s");
  expectProblem(with("workers: 0"), "from 1 to 256");
  expectProblem(with("workers: 1.5"), "whole number");
  expectProblem(with("workers: [1]"), "expected a single value, but found a list");
  expectProblem(with("admin: 8081"), "such as \"listen: ...\"");
  expectProblem(with("limits: {max_body: 3GiB}"), "up to 2 GiB");
  expectProblem(with("limits: {x-note: 1}"), "expected one of max_body, max_buffered");
  expectProblem(with("journal: {dir: ~/j}"), "not expanded");
  expectProblem(with("journal: {dir: 'j/${USER}'}"), "not expanded");
  expectProblem(with("journal: {dir: !env J}"), "tag \"!env\"");
  expectProblem(with("drain:30s"), "a space must follow");
  expectProblem(with("", "timeouts: {idle: 0s}"), "at least 1ms");
  expectProblem(with("", "<<: 1"), "<< takes a map");
  expectProblem(with("", "", R"(upstream_model: "a\nb")"), "control character");
  expectProblem(with(R"("\e[2J": 1)"), R"(unknown key "\x1b[2J")");
  expectProblem(with("- {model: n, endpoints: []}"), "has 0 items");
  expectProblem(with("- {model: n, endpoints: gpu-a}"), "expected a list");
  expectProblem(with("- {model: n, endpoints: [gpu-a, gpu-a]}"), "listed twice");
  expectProblem(with("- {model: n, endpoints: ['http://u:secret@a']}"), "not a URL");
  expectProblem(with("-\n"), "empty item");
  expectProblem("endpoints: [{name: a b, url: 'http://a'}]\nroutes: [{model: m, endpoints: [a b]}]",
                "letters, digits");
}

TEST(Load, NamesWhatIsWrongWithAnApiKeyButNeverTheKey) {
  expectProblem(with("", "api_key_env: UNSET"), "UNSET is not set");
  expectProblem(with("", "api_key_env: EMPTY"), "EMPTY is empty");
  expectProblem(with("", "api_key_env: WITH_NEWLINE"), "control character");
  expectProblem(with("", "api_key_env: sk-secret"), "not the key itself");
  expectProblem(with("", "api_key_env: hf_secret"), "is not set");
  expectProblem(with("", "api_key: secret"), "did you mean \"api_key_env\"?");
  expectProblem(with("", "apis: [chat_completions]"), "did you mean \"chat\"?");
}

TEST(Load, NamesWhatIsWrongWithTheFile) {
  expectProblem(with("admin:\n\tlisten: a:1"), "c.yaml:6:1: a tab");
  expectProblem(with("drain: “30s”"), "c.yaml:5:8: a curly quote");
  expectProblem(with("drain:\u00a030s"), "no-break");
  expectProblem(with("journal: {dir: caf\xe9}"), "save the file as UTF-8");
  expectProblem(with(std::string("\0", 1)), "control character");
  expectProblem(with("```"), "Markdown fence");
  expectProblem(with("drain: '30s\n"), "quote is still open");
  expectProblem(with("listen: [::1]:80"), "in quotes");
  expectProblem(with("- model: *-chat"), "starts with * in quotes");
  expectProblem(with("---\ndrain: 1s"), "c.yaml:5:1: a second YAML document");
  expectProblem(",", "not valid YAML");
  expectProblem("# drain: 1s\n", "no settings");
  expectProblem(std::string("\xff\xfe"
                            "a\0",
                            4),
                "UTF-16");
  expectProblem(std::string("a\0:\0", 4), "UTF-16");
  expectOnly({loadFile(kExamples / "absent").error().at(0).text}, "No such file");
  expectOnly({loadFile(kExamples).error().at(0).text}, "Is a directory");
}

TEST(Load, ReadsRolesAndKvEvents) {
  const Config config = load(R"(
endpoints:
  - {name: p, url: "http://p", role: Prefill, bootstrap_port: 9000, kv_events: {port: 1, replay_port: 2}}
  - {name: d, url: "http://d"}
routes: [{model: m, endpoints: [p, d]}])");
  EXPECT_EQ(config.endpoints[0].role, Role::Prefill);
  EXPECT_EQ(config.endpoints[0].bootstrap_port, 9000);
  EXPECT_EQ(config.endpoints[0].kv_events, (KvEvents{1, 2}));
  expectProblem(with("", "role: prefill"), "needs an endpoint whose role is decode or both");
  expectProblem(with("", "role: decode"), "needs an endpoint whose role is prefill or both");
  expectProblem(with("", "kv_events: {port: 65536}"), "65535");
  expectProblem(with("", "engine: llama.cpp, kv_events: {port: 1}"), "are for vLLM and SGLang");
}

TEST(Load, ReadsTheJournalsSettings) {
  const Journal journal =
      load(with("journal: {sync: Strict, rotate: 1MiB, compress: true, retain: 90d}")).journal;
  EXPECT_EQ(journal.sync, JournalSync::Strict);
  EXPECT_EQ(journal.rotate, kMiB);
  EXPECT_TRUE(journal.compress);
  EXPECT_EQ(journal.retain, std::chrono::days(90));
  EXPECT_EQ(load(with("")).journal.retain, std::nullopt);
  expectProblem(with("journal: {sync: always}"), "strict");
  expectProblem(with("journal: {rotate: 256}"), "1 KiB");
  expectProblem(with("journal: {retain: 90}"), "unit");
}

TEST(Load, ReadsAFleetsSettings) {
  const Config config = load(with("", "engine: SGLang, ask_usage: true",
                                  "policy: least_load, slo: {ttft: 2s}, prewarm: {rewarm: 0}"));
  EXPECT_EQ(config.endpoints[0].engine, EngineKind::Sglang);
  EXPECT_TRUE(config.endpoints[0].ask_usage);
  EXPECT_EQ(config.routes[0].policy, Policy::LeastLoad);
  EXPECT_EQ(config.routes[0].slo_ttft, std::chrono::seconds(2));
  EXPECT_EQ(config.routes[0].prewarm.rewarm, 0);

  expectProblem(with("", "", "slo: {}"), "\"ttft\" is missing");
  expectProblem(with("", "", "policy: round-robin"), "round_robin");
  expectProblem(with("", "", "pinned: [absent.json]"), "absent.json");
}

TEST(Load, KeysAreCheckedAgainstEachOtherAndAgainstPrices) {
  const std::string hash = "sha256: " + std::string(64, 'A');
  const auto keys = [](const std::string& list) { return with("keys: [" + list + "]"); };
  expectProblem(keys("{name: a}"), "needs one of sha256, key_file and key_env");
  expectProblem(keys("{name: a, sha256: wg-123}"), "64 hex digits");
  expectProblem(keys("{name: a, key_env: HOSTED_KEY, " + hash + "}"), "keep one");
  expectProblem(
      keys("{name: a, " + hash + "}, {name: b, key_env: HOSTED_KEY, previous: {" + hash + "}}"),
      "the same as that of");
  expectProblem(keys("{name: a, " + hash + ", expires: 30d}"), "not a date");
  expectProblem(keys("{name: a, " + hash + ", budget: {usd: 1, tokens: 1, per: day}}"),
                "either usd or tokens");
  expectProblem(with("jwt: {issuer: 'http://id.example', audience: a}\nkeys: [{name: a}]"),
                "must be https");

  const auto priced = [&hash](const std::string& models) {
    return "endpoints: [{name: e, url: 'http://e', prices: {'claude-*': {input: 1, output: 1}}}]\n"
           "routes: [{model: fast, upstream_model: claude-haiku, endpoints: [e]}, {model: '*', "
           "endpoints: [e]}]\n"
           "keys: [{name: a, budget: {usd: 1, per: day}, " +
           hash + models + "}]";
  };
  EXPECT_EQ(problemsOf(priced(", models: [fast, 'claude-opus-*']")), Lines());
  expectProblem(priced(""), R"(has no price for "*")");
  expectProblem(priced(", models: [gpt]"), R"(has no price for "gpt")");
}

TEST(Load, BoundsItsWork) {
  std::string bomb = "x-0: &n0 [a, a]\n";
  std::string chain = "x-0: &n0 a\n";
  std::string many;
  for (int i = 1; i < 200; ++i) {
    const std::string head = "x-" + std::to_string(i) + ": &n" + std::to_string(i);
    const std::string alias = "*n" + std::to_string(i - 1);
    bomb += head + " [" + alias + ", " + alias + "]\n";
    chain += head + " [" + alias + "]\n";
    many += "y" + head + " 1\n";
  }
  expectProblem(bomb, "more than 2000000 values");
  expectProblem(chain, "more than 32 levels");
  expectProblem(std::string(5000, '['), "more than 32 levels");
  expectProblem("x-a: &a [*a]", "inside the anchor");
  expectProblem("x-a: &a {<<: *a}", "inside the anchor");
  expectProblem("x-a: " + std::string(5000, 'a'), "longer than 4096");
  EXPECT_EQ(readSource("/dev/zero").error(), "the file is larger than 32 MiB");
  EXPECT_EQ(problemsOf(many).size(), 101);
  EXPECT_EQ(problemsOf(many).back(), "c.yaml: stopped after 100 problems");
}

TEST(Load, DamagedFilesGiveAUsableConfigOrPrintableProblems) {
  constexpr std::string_view kDamage = "[]{},:-?*&!|>'\"#%@\\ \t\n\r\x1b\xe2";
  const std::string example = readSource(kExamples / "every-key.yaml").value();
  std::mt19937 random(1);
  for (int i = 0; i < 300; ++i) {
    std::string text = example;
    text.replace(random() % text.size(), random() % 4, 1, kDamage[random() % kDamage.size()]);
    const auto result = loadText(text, "c.yaml", environment);
    if (result) {
      ASSERT_LT(result->routes.at(0).endpoints.at(0), result->endpoints.size()) << text;
    } else {
      ASSERT_EQ(printable(result.error().at(0).text), result.error().at(0).text) << text;
    }
  }
}

TEST(Warnings, NameSettingsThatDefeatEachOther) {
  expectWarning(with("listen: 0.0.0.0:8081"), "both use port 8081");
  expectWarning(with("listen: a:1"), "Warmgate itself listens on a:1");
  expectWarning(with("limits: {max_buffered: 1MiB}"), "above limits.max_buffered (1 MiB)");
  expectWarning(with("limits: {max_body: 64}"), "unit missing");
  expectWarning(with("", "cache: {lifetime: 1s, release_delay: 1s}"), "cold again");
  expectWarning(with("", "cache: {release_delay: 1s}", "prewarm: {hold_max: 1s}"), "time out");
  expectWarning(with("", "", "queue: {max_waiting: 1}"), "can hold none");
  EXPECT_EQ(warnings(load(with("", "", "queue: {max_waiting: 2}"))), Lines());
  EXPECT_EQ(warnings(load(with("", "", "queue: {max_waiting: 0}, prewarm: {mode: off}"))), Lines());
  EXPECT_EQ(warnings(load(with("listen: 127.0.0.1:0\nadmin: {listen: '127.0.0.1:0'}"))), Lines());
}

TEST(Warnings, NamePricesThatLeaveAProvidersCallsWithoutAnEstimate) {
  const std::string prices = "prices: {m: {input: 1, output: 2}}";
  expectWarning(with("", "metered: true, " + prices), "lack cache_read");
  EXPECT_EQ(warnings(load(with("", "engine: vllm, " + prices))), Lines());
}

TEST(Warnings, NameAProviderThatNoCredentialReaches) {
  expectWarning("endpoints: [{name: a, url: 'http://a'}, {name: b, url: 'https://openrouter.ai'}]\n"
                "routes: [{model: m, endpoints: [a], fallback: [{endpoint: b}]}]",
                "\"b\" gets no credential");
}

TEST(Warnings, NameIdleAndRepeatedEndpoints) {
  expectWarning("endpoints: [{name: a, url: 'http://a'}, {name: b, url: 'http://b'}]\n"
                "routes: [{model: m, endpoints: [a]}]",
                "endpoint \"b\": it is in no route");
  expectWarning("endpoints: [{name: a, url: 'http://a'}, {name: b, url: 'http://a/v1'}]\n"
                "routes: [{model: m, endpoints: [a, b]}]",
                "same URL as \"a\"");
  expectOnly(warnings(fromEndpointUrls({"http://localhost:8080"}).value()), "Warmgate itself");
}

TEST(Warnings, NameOnlyRoutesThatAreWhollyShadowed) {
  const auto two_routes = [](const std::string& first, const std::string& second) {
    return with("- {model: '" + first + "', endpoints: [gpu-a]}\n- {model: '" + second +
                "', endpoints: [gpu-a]}");
  };
  expectWarning(two_routes("a*", "ab"), "never used");
  expectWarning(two_routes("a*", "ab*"), "never used");
  expectWarning(two_routes("a?*", "a?*"), "never used");
  EXPECT_EQ(warnings(load(two_routes("ab*", "a*"))), Lines());
  EXPECT_EQ(warnings(load(two_routes("a?", "a*"))), Lines());
}

TEST(EndpointUrls, GiveUniqueNamesAndOneRoute) {
  const Config config =
      fromEndpointUrls({"http://a:1/x", "http://[::1]:2", "http://a:1/y"}).value();
  EXPECT_EQ(config.endpoints.at(0).name, "a:1");
  EXPECT_EQ(config.endpoints.at(1).name, "[::1]:2");
  EXPECT_EQ(config.endpoints.at(2).name, "a:1-2");
  ASSERT_NE(config.findRoute("any"), nullptr);
  EXPECT_EQ(config.findRoute("any")->endpoints, (std::vector<size_t>{0, 1, 2}));
  EXPECT_NE(config.digest, fromEndpointUrls({"http://a:1/x"}).value().digest);
}

TEST(EndpointUrls, RefuseBadAndRepeatedUrls) {
  expectOnly({fromEndpointUrls({}).error()}, "at least one");
  expectOnly({fromEndpointUrls({"http://a", "http://u:secret@b"}).error()}, "endpoint 2: ");
  expectOnly({fromEndpointUrls({"http://a", "http://a:80/v1"}).error()}, "given twice");
}

} // namespace
} // namespace warmgate::config
