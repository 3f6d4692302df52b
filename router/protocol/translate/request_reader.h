#pragma once

#include <functional>
#include <initializer_list>

#include "config/base/json.h"
#include "router/protocol/translate/translate.h"

namespace warmgate::router::translation {

// What the APIs' readers share. It knows where in the body it is, and keeps the first reason why
// the request cannot be translated.
class RequestReader {
public:
  using Visit = std::function<void(const Json&)>;
  using Names = std::initializer_list<std::string_view>;

  explicit RequestReader(const Form& form) : form_(form) {}
  virtual ~RequestReader() = default;

  Result<Conversation, Untranslatable> read(const Json& body);

protected:
  // Reads one top-level member that is not null. False if it is unknown.
  virtual bool readSetting(const Json& member) = 0;
  // Reads the members that hold the prompt, in the prompt's order.
  virtual void readPrompt(const Json& body) = 0;

  // `key` is a member of the value that is being read, or is empty for that value itself.
  void refuse(std::string_view key, std::string_view what = {});
  void refuseType(const Json& value);
  // Visits the items of a list, which may be absent.
  void each(const Json& parent, std::string_view key, const Visit& visit);
  // The same, where a string stands for one item of type "text".
  void eachPart(const Json& parent, std::string_view key, const Visit& visit);
  // Empty if it is absent.
  const std::string& text(const Json& parent, std::string_view key);
  static bool isAmong(std::string_view name, Names names);
  static Marker markerOf(const Json& holder);

  void readLimit(const Json& member);
  void readStops(const Json& member);
  // These three read what OpenAI's two APIs write alike.
  void readTool(const Json& definition, ClientTool tool, std::string_view preface = {});
  void readFormat(std::string_view key, std::string_view type, const Json& definition);
  void readChoice(const Json& member, const Json& named);
  void addTool(const ClientTool& client, Tool tool);
  Content attachment(Content::Kind kind, std::string url, std::string note);
  // Anthropic continues an assistant's last turn, and the other two APIs answer it.
  void checkLastTurn(std::string_view key);

  const Form& form() const { return form_; }
  Conversation& out() { return out_; }

private:
  bool isForAnthropic() const { return form_.is_hosted && form_.api == Api::Messages; }
  bool readCommonSetting(const Json& member);

  const Form form_;
  Conversation out_;
  std::vector<std::pair<std::string_view, size_t>> place_;
  std::optional<Untranslatable> fault_;
};

} // namespace warmgate::router::translation
