#pragma once

#include <memory>

#include "config/base/json_writer.h"
#include "router/protocol/translate/answer.h"
#include "router/protocol/translate/request_reader.h"

namespace warmgate::router::translation {

// Reads an endpoint's reply into an answer: either its body, or its events one by one.
class ReplyReader {
public:
  virtual ~ReplyReader() = default;
  // False if it is no reply of this API.
  virtual bool readBody(const Json& body, Answer& answer) = 0;
  // True at the stream's last event.
  virtual bool readEvent(const Json& event, Answer& answer) = 0;
};

// What only the gateway knows of a reply.
struct ReplyLabel {
  std::string id; // Unique, and of letters, digits and dashes.
  int64_t created_s = 0;
};

// Writes an answer for a client: either as a body, or as events with one block open at a time.
class ReplyWriter {
public:
  struct Context {
    const ReplyPlan& plan;
    const ReplyLabel& label;
    const Answer& answer;
  };

  explicit ReplyWriter(const Context& context) : reply_(context) {}
  virtual ~ReplyWriter() = default;

  virtual std::string body() const = 0;

  virtual void begin() = 0;
  virtual void open(const Block& block, size_t index) = 0;
  virtual void add(const Block& block, size_t index, std::string_view text) = 0;
  virtual void close(const Block& block, size_t index) = 0;
  virtual void end() = 0;

  // The events that have been written since this was last called.
  std::string takeEvents() { return std::exchange(written_, {}); }
  size_t eventCount() const { return count_; }

protected:
  void emit(std::string_view name, std::string_view data) {
    if (!name.empty()) {
      written_.append("event: ").append(name).append("\n");
    }
    written_.append("data: ").append(data).append("\n\n");
    ++count_;
  }

  const Context reply_;

private:
  std::string written_;
  size_t count_ = 0;
};

// One API's readers and writers.
struct Codec {
  std::unique_ptr<RequestReader> (*request_reader)(const Form& to);
  std::string (*write_request)(Conversation& conversation, const Form& form);
  std::unique_ptr<ReplyReader> (*reply_reader)();
  std::unique_ptr<ReplyWriter> (*reply_writer)(const ReplyWriter::Context& context);
};

// The API must be translatable.
const Codec& codecOf(Api api);

// The members that all three APIs write alike.
void writeCommonSettings(JsonWriter& json, const Conversation& conversation);
// The members of a tool's definition, in OpenAI's two APIs.
void writeFunction(JsonWriter& json, const Tool& tool);
// The same, of a schema for the output.
void writeSchema(JsonWriter& json, const OutputFormat& format);
// The same, of the settings for calling tools. `write_name` names the one that is forced.
void writeToolChoice(JsonWriter& json, const Conversation& conversation,
                     const std::function<void(std::string_view)>& write_name);
// OpenAI's word for a choice that names no tool.
std::string_view wordFor(const ToolChoice& choice);

} // namespace warmgate::router::translation
