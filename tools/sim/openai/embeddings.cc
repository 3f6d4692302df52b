#include <cmath>
#include <random>

#include <openssl/evp.h>

#include "tools/sim/api/fields.h"
#include "tools/sim/engine/scheduler.h"
#include "tools/sim/openai/openai.h"

namespace warmgate::sim {
namespace {

using Kind = Json::Kind;

constexpr size_t kMaxInputs = 2048;
constexpr size_t kUsualDimensions = 1536;
constexpr size_t kMaxDimensions = 3072;

std::string base64(std::span<const std::byte> bytes) {
  std::string text(4 * (bytes.size() / 3 + 1) + 1, '\0');
  text.resize(EVP_EncodeBlock(reinterpret_cast<unsigned char*>(text.data()),
                              reinterpret_cast<const unsigned char*>(bytes.data()),
                              static_cast<int>(bytes.size())));
  return text;
}

class EmbeddingsReply final : public Reply {
public:
  EmbeddingsReply(const Request& request, ReplyLabel label)
      : Reply(std::move(label)), model_(request.model_name), wanted_(request.embeddings) {}

  std::string wholeBody(std::span<const Token> /*tokens*/, const Usage& usage) override {
    JsonWriter writer;
    writer.text("object", "list");
    writer.text("model", model_);
    size_t index = 0;
    writer.list("data", wanted_.input_hashes, [&](uint64_t hash) {
      writer.text("object", "embedding");
      writer.integer("index", index++);
      writeVector(writer, hash);
    });
    writer.object("usage", [&] {
      writer.integer("prompt_tokens", usage.prompt_tokens);
      writer.integer("total_tokens", usage.prompt_tokens);
    });
    return writer.finish();
  }

private:
  void writeVector(JsonWriter& writer, uint64_t hash) const {
    std::mt19937_64 signs(hash);
    std::vector<float> values(wanted_.dimensions,
                              1 / std::sqrt(static_cast<float>(wanted_.dimensions)));
    for (float& value : values) {
      value = signs() % 2 == 0 ? value : -value;
    }
    if (wanted_.base64) {
      writer.text("embedding", base64(std::as_bytes(std::span(values))));
      return;
    }
    writer.array("embedding", [&] {
      for (const float value : values) {
        writer.rawItem(std::to_string(value));
      }
    });
  }

  std::string model_;
  Request::Embeddings wanted_;
};

Result<void> readInputs(const Json& given, Request& request) {
  const bool batch =
      given.is(Kind::Array) && !given.items.empty() && !given.items[0].is(Kind::Number);
  const auto inputs = batch ? std::span(given.items) : std::span(&given, 1);
  std::vector<Token>& tokens = request.job.prompt;
  for (const Json& input : inputs) {
    const size_t start = tokens.size();
    if (input.is(Kind::String)) {
      appendTokens(input.text, tokens);
    }
    for (const Json& id : input.items) {
      tokens.push_back(static_cast<Token>(id.count().value_or(0)));
    }
    if (tokens.size() == start || input.is(Kind::Object) || inputs.size() > kMaxInputs) {
      return fail(
          "input must be from 1 to 2048 strings or arrays of token ids, none of them empty");
    }
    request.embeddings.input_hashes.push_back(hashTokens(std::span(tokens).subspan(start), 0));
  }
  return {};
}

Result<void> readShape(const Json& body, Request::Embeddings& wanted) {
  const Json& dimensions = body["dimensions"];
  const Json& format = body["encoding_format"];
  wanted.dimensions = dimensions.isNull() ? kUsualDimensions : dimensions.count().value_or(0);
  wanted.base64 = format.text == "base64";
  if (wanted.dimensions == 0 || wanted.dimensions > kMaxDimensions) {
    return fail("dimensions must be from 1 to 3072");
  }
  if (!format.isNull() && !isOneOf(format.text, {"float", "base64"})) {
    return fail("encoding_format must be float or base64");
  }
  return {};
}

} // namespace

Result<void> readEmbeddingsRequest(const Json& body, const Options& options, Request& request) {
  request.job.is_embedding = true;
  request.job.output_tokens = 0;
  auto read = checkKnownFields(body, {"dimensions", "encoding_format", "input", "model", "user"})
                  .and_then([&] { return readInputs(body["input"], request); })
                  .and_then([&] { return readShape(body, request.embeddings); });
  if (read && request.job.prompt.size() > contextLimit(options)) {
    return fail("input has more tokens than the context holds");
  }
  return read;
}

std::unique_ptr<Reply> makeEmbeddingsReply(const Request& request, ReplyLabel label) {
  return std::make_unique<EmbeddingsReply>(request, std::move(label));
}

} // namespace warmgate::sim
