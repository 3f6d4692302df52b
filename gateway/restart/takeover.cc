#include "gateway/restart/takeover.h"

#include <spdlog/spdlog.h>

#include "config/base/json.h"
#include "gateway/cluster/message.h"
#include "gateway/restart/protocol.h"

namespace warmgate::gateway {
namespace {

tl::unexpected<std::string> refusal(std::string_view cause) {
  return fail(fmt::format("cannot take over from the running gateway: {}",
                          cause.empty() ? "it does not answer" : cause));
}

} // namespace

Result<Takeover> Takeover::begin(const config::Config& config) {
  std::optional<net::LocalChannel> channel = connectToGateway(config.journal.dir);
  if (!channel) {
    return fail(fmt::format("cannot take over: no running gateway has the journal {}",
                            config.journal.dir.native()));
  }
  channel->setTimeout(kRestartPatience);
  channel->send(kTakeOver);
  std::vector<net::Fd> sockets;
  const Json offer = Json::parse(channel->receive(&sockets).value_or("")).value_or(Json());
  const std::optional<std::string> seed = sockets.size() == 3 ? channel->receive() : std::nullopt;
  if (!seed) {
    return refusal(offer["error"].text);
  }
  // A file that is cut short can still be valid, and an upgrade restarts without being asked.
  if (offer["has_keys"].isTrue() && config.keys.empty()) {
    return refusal("the config has no keys left, so anybody could call; if that is meant, run "
                   "warmgate reload first");
  }
  Takeover takeover(std::move(*channel));
  takeover.old_pid_ = offer["pid"].count().value_or(0);
  takeover.seed = *seed;
  takeover.restarts = std::move(sockets[2]);
  if (offer["listen"].text == config.listen.text()) {
    takeover.applications = std::move(sockets[0]);
  }
  if (offer["admin"].text == config.admin_listen.text()) {
    takeover.admin = std::move(sockets[1]);
  }
  return takeover;
}

Result<void> Takeover::complete(Services& services, Orders& orders) {
  const std::optional<std::string> history =
      channel_.send(kReady) ? channel_.receive() : std::nullopt;
  if (!history) {
    return refusal("");
  }
  if (const std::optional<Message> message = Message::decode(*history)) {
    services.router.with(&Router::hear, router::Peer{.is_history = true}, message->events);
    for (const Order& order : message->orders) {
      orders.hear(order, "restart");
    }
  }
  const auto taken = services.journal.takeOver(
      forJournal(std::move(channel_)), [&owners = services.owners] { owners.removeSharer(); });
  if (!taken) {
    return refusal(taken.error());
  }
  spdlog::info("took over from process {}", old_pid_);
  return {};
}

} // namespace warmgate::gateway
