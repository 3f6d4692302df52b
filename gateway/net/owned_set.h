#pragma once

#include <memory>
#include <unordered_map>
#include <utility>
#include <vector>

#include "gateway/net/event_loop.h"

namespace warmgate::net {

// Owns objects that take themselves out when their work is done.
template <typename T>
class OwnedSet {
public:
  explicit OwnedSet(EventLoop& loop) : loop_(loop) {}

  template <typename Kind = T, typename... Args>
  Kind& emplace(Args&&... args) {
    auto object = std::make_unique<Kind>(std::forward<Args>(args)...);
    Kind& added = *object;
    objects_.emplace(&added, std::move(object));
    return added;
  }

  // The object lives until the current callback has returned.
  void dispose(T& object) {
    if (auto node = objects_.extract(&object)) {
      loop_.dispose(std::move(node.mapped()));
    }
  }

  // A list that stays valid while its members are disposed of.
  std::vector<T*> snapshot() const {
    std::vector<T*> members;
    members.reserve(objects_.size());
    for (const auto& entry : objects_) {
      members.push_back(entry.first);
    }
    return members;
  }

private:
  EventLoop& loop_;
  std::unordered_map<T*, std::unique_ptr<T>> objects_;
};

} // namespace warmgate::net
