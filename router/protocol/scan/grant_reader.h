#pragma once

#include <string_view>

#include "router/protocol/scan/json_walker.h"
#include "router/protocol/scan/scan.h"

namespace warmgate::router {

// Watches the members of one item of an `input`, to tell whether it only points at a stored one.
class ItemFields {
public:
  // It leaves the member unread.
  void see(JsonWalker::Member& member);

private:
  friend class GrantReader;

  std::string_view id_; // As it is written, without its quotes.
  std::string_view type_;
  std::optional<std::string_view> container_;
  int ids_ = 0;
  bool has_content_ = false;
};

// Finds what a body asks for that a key must be entitled to: stored state, and further models.
// Where it cannot tell what is meant, it reports a name that nobody is entitled to.
class GrantReader {
public:
  GrantReader(JsonWalker& json, ScannedBody& out) : json_(json), out_(out) {}

  // An id, or an object that has one.
  bool readReference(JsonWalker::Value& value);
  // For an `input` that is not a prompt, or an item beyond the limit on pieces.
  bool readItems(JsonWalker::Value& value);
  bool readItem(JsonWalker::Value& value);
  bool add(const ItemFields& item);
  // Reads the whole body again, since a file may be named at any depth.
  bool addFiles();

  // For these two, the member has been walked, and ends at the walker's last end.
  bool addContainersIn(const JsonWalker::Member& tools);
  void addModelsIn(const JsonWalker::Member& member);

private:
  bool addReference(Reference reference);
  bool checkCount();
  std::string objectOf(const JsonWalker::Member& member) const;

  JsonWalker& json_;
  ScannedBody& out_;
};

} // namespace warmgate::router
