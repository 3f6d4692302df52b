#include <random>

#include <gtest/gtest.h>
#include <rapidjson/document.h>
#include <rapidjson/memorystream.h>

#include "router/protocol/reply.h"
#include "router/protocol/rewrite/rewrite.h"
#include "tests/router/requests.h"

namespace warmgate::router {
namespace {

constexpr const char* kRichBody = R"( {"model":"m", "stream":true,"max_tokens":16,"id_slot":-1,
  "x_knob":[1.50,-2e3,null,{"a":{},"b":[]},false],"cache_salt":"s",
  "tools":[{"type":"function","function":{"name":"f"},"cache_control":{"type":"ephemeral"}}],
  "messages":[{"role":"system","content":"a\n\"b\" \\ \u00e9\u0001 é \ud83d\ude00"},
    {"content":[{"type":"text","text":"look"},{"type":"image_url","image_url":{"url":"u"}},
      {"text":"here","type":"text"}],"role":"user"},
    {"role":"assistant","content":null,"tool_calls":[{"id":"1"}]},
    {"role":"tool","content":"","tool_call_id":"1"},{"role":"user","content":"so?"}]} )";

bool contains(std::string_view text, std::string_view part) {
  return text.find(part) != std::string_view::npos;
}

std::string refusalOf(std::string_view body) {
  const auto request = tryRead(body);
  return request ? "accepted" : request.error();
}

size_t commonOf(std::string_view left, std::string_view right, Api api = Api::Chat) {
  return compare(readRequest(left, api)->whole(), readRequest(right, api)->whole()).common;
}

Hash hashOf(const RequestPtr& request) {
  return request->read().fingerprint()->blocks().back().hash;
}

Hash hashOf(std::string_view body) {
  return hashOf(readRequest(body));
}

std::string prewarmOf(const RequestPtr& request, size_t length, const Edits& edits = {}) {
  const Prefix prefix{&request->read(), request->read().cutAt(length)};
  return prewarmBody(request->body, request->scan.layout, prefix, edits);
}

template <unsigned kFlags>
rapidjson::ParseErrorCode oracle(std::string_view json) {
  rapidjson::MemoryStream stream(json.data(), json.size());
  rapidjson::BaseReaderHandler<> ignore;
  const rapidjson::ParseResult result =
      rapidjson::Reader().Parse<kFlags | rapidjson::kParseNumbersAsStringsFlag>(stream, ignore);
  // RapidJSON takes a zero byte for the end.
  return !result.IsError() && stream.Tell() < json.size()
             ? rapidjson::kParseErrorDocumentRootNotSingular
             : result.Code();
}

bool isStrictJson(std::string_view json) {
  return oracle<rapidjson::kParseValidateEncodingFlag>(json) == rapidjson::kParseErrorNone;
}

std::string mutate(std::string body, std::mt19937& random) {
  constexpr std::string_view kSyntax = "{}[]{}[]\"\",,::\\ \n0-.etu";
  for (size_t edits = 1 + random() % 3; edits > 0 && !body.empty(); --edits) {
    const size_t at = random() % body.size();
    const char byte =
        random() % 8 == 0 ? static_cast<char>(random()) : kSyntax[random() % kSyntax.size()];
    const size_t kind = random() % 10;
    if (kind < 3) {
      body[at] = byte;
    } else if (kind < 6) {
      body.insert(at, 1, byte);
    } else if (kind < 8) {
      body.erase(at, 1 + random() % (kind == 6 ? 1 : 40));
    } else if (kind == 8) {
      body.insert(random() % body.size(), body.substr(at, random() % 40));
    } else {
      body.replace(at, std::string::npos, "}"); // Gets past simdjson's look at the last byte.
    }
  }
  return body;
}

TEST(Scan, AgreesWithRapidJsonOnMutatedBodies) {
  const std::pair<Api, const char*> seeds[] = {
      {Api::Chat, kRichBody},
      {Api::Completions, R"({"prompt":[[1,22,333]],"model":"m","n":1,"stop":["a",{"b":0}]})"},
      {Api::Completions, R"({"model":"m","prompt":"a\tb\u00e9","tools":[1,{}],"echo":true})"}};
  std::mt19937 random(1);
  size_t accepted = 0;
  for (size_t round = 0; round < 30'000; ++round) {
    const auto& [api, seed] = seeds[round % std::size(seeds)];
    const std::string body = mutate(seed, random);
    const auto request = tryRead(body, api);
    const rapidjson::ParseErrorCode verdict = oracle<0>(body);
    if (!request) {
      ASSERT_TRUE(verdict != rapidjson::kParseErrorNone || !contains(request.error(), "broken"))
          << body << "\n"
          << request.error();
      continue;
    }
    ++accepted;
    const bool readable = (*request)->prompt.has_value();
    // Faults inside a string or a number are the endpoint's to judge.
    const bool bad_escape = verdict == rapidjson::kParseErrorStringEscapeInvalid ||
                            verdict == rapidjson::kParseErrorStringUnicodeEscapeInvalidHex;
    ASSERT_TRUE(verdict == rapidjson::kParseErrorNone || (bad_escape && !readable) ||
                verdict == rapidjson::kParseErrorStringUnicodeSurrogateInvalid ||
                verdict == rapidjson::kParseErrorNumberTooBig)
        << body << "\nRapidJSON's code: " << verdict;
    if (readable && verdict == rapidjson::kParseErrorNone) {
      const size_t cut = (*request)->read().cutAt(random() % (*request)->read().length() + 1);
      ASSERT_TRUE(cut == 0 || isStrictJson(prewarmOf(*request, cut))) << body << "\ncut " << cut;
    }
  }
  EXPECT_GT(accepted, 2000U);
}

TEST(Scan, NamesWhatIsWrongWithABody) {
  const std::pair<std::string, const char*> cases[] = {
      {"", "empty"},
      {"[]", "must be a JSON object"},
      {R"({"messages":[]})", "no `model`"},
      {R"({"model":7})", "`model` must be a string"},
      {R"({"model":""})", "`model` must be a name"},
      {R"({"model":"m"}{})", "more follows"},
      {R"({"model":"m","a":tru})", "broken JSON"},
      {R"({"model":"m","mod\u0065l":"n"})", "`model` appears twice"},
      {chat("", R"("stream":true,"stream":false,)"), "`stream` appears twice"},
      {chat("", R"("messages":[],)"), "`messages` appears twice"},
      {chat(R"({"content":"a","content":"b"})"), "`content` appears twice in messages[0]"},
      {chat("", R"("x":1,"x":2,)"), "accepted"}};
  for (const auto& [body, cause] : cases) {
    EXPECT_TRUE(contains(refusalOf(body), cause)) << body << ": " << refusalOf(body);
  }
}

TEST(Scan, RefusesNestingPast256) {
  const auto nested = [](size_t levels) {
    return R"({"model":"m","x":)" + std::string(levels - 1, '[') + std::string(levels - 1, ']') +
           "}";
  };
  EXPECT_EQ(refusalOf(nested(256)), "accepted");
  EXPECT_TRUE(contains(refusalOf(nested(257)), "deeper than 256"));
  EXPECT_TRUE(contains(refusalOf(nested(100'000)), "deeper than 256"));
}

TEST(Scan, PassesTextThatItCannotRead) {
  for (const std::string& body : {ask("a\xFF", "b"), ask("a\\x", "b"), chat("7"), chat("")}) {
    EXPECT_FALSE(readRequest(body)->prompt) << body;
  }
  const RequestPtr batch = readRequest(R"({"model":"m","prompt":["a","b"]})", Api::Completions);
  EXPECT_FALSE(batch->prompt);
  EXPECT_EQ(batch->scan.sequences(), 2U);
}

TEST(Prompt, MatchesHoweverItIsWritten) {
  const Hash plain = hashOf(ask("é/😀\\n\\u001f\\\\u0041", "q"));
  for (const char* body : {
           R"({"model":"m","messages":[
             {"role":"system","content":"\u00E9\/\ud83d\uDE00\u000a\u001F\u005cu0041"},
             {"role":"us\u0065r","cont\u0065nt":"q"}]})",
           R"( { "temperature" : 1 , "messages" : [ { "content" : "é/😀\n\u001f\\u0041" , "role" :
             "system" } , { "content" : "q" , "name" : null, "role" : "user" } ] ,
             "stream" : true , "model" : "m" } )",
           R"({"model":"m","messages":[{"role":"system","content":[
             {"cache_control":{"type":"ephemeral"},"text":"é/😀\n\u001f\\u0041","type":"text"}]},
             {"role":"user","content":"q","cache_control":{"type":"ephemeral"}}]})"}) {
    EXPECT_EQ(hashOf(body), plain) << body;
  }
  EXPECT_EQ(hashOf(ask("a", "q", R"("cache_salt":"s","tools":[{"a":[1,"é"]}],"lora":1,)")),
            hashOf(ask("a", "q", R"("lora":1,"tools":[ {"a":[1, "\u00e9"]} ],"cache_salt":"s",)")));
}

TEST(Prompt, MatchesWhereverCacheMarkersStand) {
  const std::string plain = chat(
      R"({@"role":"user","content":[{@"type":"tool_result","content":[{@"text":"a"}]}]},
         {"role":"assistant","tool_calls":[{@"id":"1"}]})",
      R"(@"tools":[{@"function":{@"name":"f"}}],)");
  const auto marked = [&](size_t place) {
    std::string body;
    for (size_t at = 0; at < plain.size(); ++at) {
      const char* marker = at == place ? R"("cache_control":{"type":"ephemeral"},)" : "";
      body += plain[at] == '@' ? marker : plain.substr(at, 1);
    }
    return body;
  };
  for (size_t at = plain.find('@'); at != std::string::npos; at = plain.find('@', at + 1)) {
    EXPECT_EQ(hashOf(marked(at)), hashOf(marked(std::string::npos))) << marked(at);
  }
}

TEST(Prompt, SplitsWhereTheCacheDoes) {
  const std::string plain = ask("a", "q");
  for (const char* setting : {R"("cache_salt":"s",)", R"("tools":[{"name":"f"}],)",
                              R"("chat_template_kwargs":{"thinking":true},)"}) {
    EXPECT_EQ(commonOf(plain, ask("a", "q", setting)), 0U) << setting;
  }
  EXPECT_EQ(commonOf(ask("a", "q", R"("tools":[{"name":"f"}],)"),
                     ask("a", "q", R"("tools":[{"name":"g"}],)")),
            0U);
  EXPECT_EQ(commonOf(chat(message("user", "a")), chat(message("system", "a"))), 0U);
  EXPECT_NE(hashOf(tryRead(plain, Api::Chat, {}, Hash{1, 2}).value()), hashOf(plain));
}

TEST(Prompt, SplitsAtADifferentPicture) {
  const auto captioned = [](const std::string& url) {
    return chat(R"({"role":"user","content":[{"type":"text","text":"caption"},
        {"type":"image_url","image_url":{"url":")" +
                url + R"("}},{"type":"text","text":"end"}]})");
  };
  EXPECT_EQ(commonOf(captioned("cat"), captioned("dog")),
            readRequest(chat(message("user", "caption")))->read().length());
}

TEST(Prompt, KnowsTheCommonLengthInsideAMessage) {
  const size_t before = readRequest(ask("rules", ""))->read().length();
  for (const size_t shared : {0U, 1U, 511U, 512U, 513U, 1024U, 5000U}) {
    const std::string document(shared, 'd');
    EXPECT_EQ(commonOf(ask("rules", document + "one"), ask("rules", document + "two")),
              before + shared);
    EXPECT_EQ(commonOf(ask("rules", document), ask("rules", document + "two")), before + shared);
  }
}

TEST(Prompt, DeclaresWhatTheHeaderSays) {
  const std::string body = ask("rules", "a\\nb and more");
  const auto declared = [&](const char* header) {
    return readRequest(body, Api::Chat, PrefixHint::parse(header).value())->declared;
  };
  EXPECT_EQ(declared("1"), readRequest(body)->declared);
  EXPECT_EQ(declared("1"), readRequest(chat(message("system", "rules")))->read().length());
  EXPECT_EQ(declared("1+3"), readRequest(ask("rules", "a\\nb"))->read().length());
  EXPECT_EQ(declared("9"), readRequest(body)->read().length());
  for (const char* bad : {"", "-1", "1+", "1+2+3", "on", "99999999999"}) {
    EXPECT_FALSE(PrefixHint::parse(bad)) << bad;
  }
}

TEST(Splice, ChangesOnlyTheEditedPart) {
  const auto spliced = [](std::string_view body, const Edits& edits) {
    const RequestPtr request = readRequest(body);
    TextStore store;
    std::string joined;
    for (const std::string_view slice : splice(request->body, request->scan.layout, edits, store)) {
      joined += slice;
    }
    return joined;
  };
  EXPECT_EQ(spliced(kRichBody, {}), kRichBody);
  EXPECT_EQ(spliced(R"({"x":1.50, "model" : "\u006d" ,"y":12345678901234567890 } )", {"a\"b", 3}),
            R"({"x":1.50, "model" : "a\"b" ,"y":12345678901234567890 ,"id_slot":3} )");
  EXPECT_EQ(spliced(R"({"id_slot": -1 ,"model":"m"})", {"n", 3}), R"({"id_slot": 3 ,"model":"n"})");
}

TEST(PrewarmBody, HoldsItsPrefixAtEveryCut) {
  const RequestPtr request = readRequest(kRichBody);
  const Prompt& prompt = request->read();
  for (size_t length = prompt.pieces().front().length; length <= prompt.length(); ++length) {
    const std::string body = prewarmOf(request, length);
    ASSERT_TRUE(isStrictJson(body)) << body;
    const RequestPtr prewarm = readRequest(body);
    ASSERT_FALSE(prewarm->scan.stream) << body;
    ASSERT_EQ(prewarm->scan.max_output_tokens, 1U) << body;
    // A message of which only the role is shared is left out.
    const Piece& last = prompt.pieceAt(prompt.cutAt(length) - 1);
    const size_t wanted =
        last.kind == Piece::Kind::MessageStart ? last.start : prompt.cutAt(length);
    ASSERT_GE(compare(prewarm->whole(), request->whole()).common, wanted) << body;
  }
}

TEST(PrewarmBody, EndsAtTheLastCommonCharacter) {
  // The first three pairs share some bytes of the character in which they differ.
  const std::pair<const char*, const char*> tails[] = {
      {"é", "è"}, {"\\n", "\\t"}, {"\\u0001", "\\u0002"}, {"one", "two"}};
  const std::string document(700, 'd');
  for (const auto& [one, other] : tails) {
    const std::string body = ask("rules", document + one, kStreamed);
    EXPECT_EQ(prewarmOf(readRequest(body), commonOf(body, ask("rules", document + other))),
              R"({"model":"m","messages":[)" + message("system", "rules") + "," +
                  message("user", document) + R"(],"max_tokens":1})");
  }
}

TEST(PrewarmBody, KeepsMarkersAndSettingsButNoOutputOptions) {
  const std::string system = R"({"role":"system","content":[)"
                             R"({"type":"text","text":"rules","cache_control":{"ttl":"1h"}}]})";
  const std::string kept = R"("x_knob":1.50,"tools":[{"name":"f","cache_control":{}}],)";
  const RequestPtr request = readRequest(
      chat(system + "," + message("user", "q"),
           kept + R"("stream":true,"stream_options":{},"n":4,"max_completion_tokens":99,)"));
  EXPECT_EQ(prewarmOf(request, request->declared, {"real", 2}),
            R"({"model":"real",)" + kept + R"("messages":[)" + system + "," + message("user", ".") +
                R"(],"max_tokens":1,"max_completion_tokens":1,"id_slot":2})");
}

TEST(PrewarmBody, CutsACompletionAtAWholeTokenId) {
  constexpr std::string_view kBody = R"({"model":"m","prompt":[7, 70000, 1, 5]})";
  const size_t common =
      commonOf(kBody, R"({"model":"m","prompt":[[7,70000,257]]})", Api::Completions);
  EXPECT_EQ(prewarmOf(readRequest(kBody, Api::Completions), common),
            R"({"model":"m","prompt":[7,70000],"max_tokens":1})");
}

TEST(Reply, ARoleOnlyDeltaIsNotOutput) {
  for (const char* output : {R"("delta":{"content":"a"})", R"("delta":{"reasoning_content":"a"})",
                             R"("delta":{"tool_calls":[{"index":0}]})", R"("text":"a")"}) {
    Reply reply;
    reply.observeEvent(
        R"({"choices":[{"index":0,"delta":{"role":"assistant","content":"","tool_calls":[]}}]})");
    EXPECT_FALSE(reply.has_output);
    reply.observeEvent(std::string(R"({"choices":[{)") + output + "}]}");
    EXPECT_TRUE(reply.has_output) << output;
  }
}

TEST(Reply, FindsAnEndingWhereverItStandsAndNeverInTheModelsText) {
  for (size_t padding = 0; padding < 40; ++padding) {
    const std::string text = std::string(padding, 'x') + R"(\"usage\":{\"error\":1}\u00e9\\)";
    const std::string delta =
        R"({"choices":[{"delta":{"content":")" + text + R"("},"finish_reason":)";
    Reply reply{.has_output = true};
    reply.observeEvent(delta + "null}]}");
    EXPECT_EQ(reply.deltas, 1) << padding;
    reply.observeEvent(delta + R"("stop"}]})");
    EXPECT_EQ(reply.finished, 1U) << padding;
    reply.observeEvent(
        delta + R"(null}],"id":"a\/b","usage":{"prompt_tokens":12,"completion_tokens":3e1}})");
    EXPECT_EQ(reply.cost.usage, (journal::Usage{.input_tokens = 12, .output_tokens = 30}))
        << padding;
    EXPECT_EQ(reply.id, "a/b");
    EXPECT_FALSE(reply.is_error);
  }
}

TEST(Reply, MergesUsageThatComesLate) {
  Reply reply;
  reply.observeEvent(R"({"id":"r","choices":[{"text":"a"}],"usage":{"prompt_tokens":100}})");
  reply.observeEvent(R"({"choices":[{"text":"\"usage\":1","finish_reason":null}],"usage":null})");
  EXPECT_EQ(reply.finished, 0U);
  reply.observeEvent(R"({"choices":[{"finish_reason" : "stop"}]})");
  reply.observeEvent(
      R"({"usage":{"completion_tokens":2,"prompt_tokens_details":{"cached_tokens":64}}})");
  EXPECT_TRUE(reply.finished == 1 && !reply.done && !reply.is_error);
  reply.observeEvent("[DONE]");
  EXPECT_TRUE(reply.done);
  EXPECT_EQ(reply.id, "r");
  EXPECT_EQ(reply.cost.usage, (journal::Usage{100, 2, 64}));
}

TEST(Reply, TakesUsageFromLlamaServersTimings) {
  Reply reply;
  reply.observeBody(R"({"timings":{"cache_n":90,"prompt_n":10,"prompt_ms":2.5,"predicted_n":4}})");
  EXPECT_EQ(reply.cost.usage, (journal::Usage{100, 4, 90}));
  EXPECT_EQ(reply.prefill.took, Duration(2500));
}

TEST(Reply, SeesAnErrorInsideA200) {
  const std::pair<const char*, const char*> errors[] = {
      {R"({"error":{"message":"secret","type":"server_error","code":"overloaded"}})", "overloaded"},
      {R"({"error":{"code":500,"type":"server_error"}})", "server_error"},
      {R"({"object":"error","code":"a prompt's words"})", ""},
      {R"({"error":"it broke"})", ""}};
  for (const auto& [event, code] : errors) {
    Reply reply;
    reply.observeEvent(R"({"choices":[{"text":"error"}],"error":null})");
    EXPECT_FALSE(reply.is_error);
    reply.observeEvent(event);
    EXPECT_TRUE(reply.is_error) << event;
    EXPECT_EQ(reply.error_code, code);
  }
}

} // namespace
} // namespace warmgate::router
