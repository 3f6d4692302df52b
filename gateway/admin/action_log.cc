#include "gateway/admin/action_log.h"

#include <utility>

namespace warmgate::gateway {

void ActionLog::record(const Actor& actor, journal::AdminAction action) {
  action.by = actor.by;
  action.address = actor.address;
  action.accepted = action.cause.empty();
  journal_.append(action);
}

void ActionLog::recordRefusal(const Actor& actor, std::string target, std::string cause) {
  unrecorded_ += latest_ ? 1 : 0;
  latest_ = {actor, std::move(target), std::move(cause)};
  if (!is_quiet_) {
    flush();
  }
}

void ActionLog::flush() {
  const std::optional<Refused> refused = std::exchange(latest_, std::nullopt);
  is_quiet_ = refused.has_value();
  if (refused) {
    record(refused->actor, {.action = "access",
                            .target = refused->target,
                            .cause = refused->cause,
                            .unrecorded = std::exchange(unrecorded_, 0)});
    quiet_ends_.runAfter(std::chrono::seconds(1));
  }
}

} // namespace warmgate::gateway
