#include "gateway/restart/handover.h"

#include <csignal>
#include <cstdlib>

#include <event2/event.h>
#include <spawn.h>
#include <spdlog/spdlog.h>
#include <sys/wait.h>
#include <unistd.h>

#include "config/base/json_writer.h"
#include "gateway/cluster/message.h"
#include "gateway/net/socket.h"
#include "gateway/restart/protocol.h"

namespace warmgate::gateway {
namespace {

std::string errorOf(std::string_view cause) {
  return fmt::format(R"({{"error":{}}})", quoteJson(cause));
}

// Otherwise systemd would take the old process's exit for the service's end.
void tellSystemdOf(pid_t successor) {
  if (const char* socket = std::getenv("NOTIFY_SOCKET")) { // NOLINT(concurrency-mt-unsafe)
    net::sendLocalDatagram(socket, fmt::format("MAINPID={}", successor));
  }
}

} // namespace

Handover::Handover(net::EventLoop& loop, Services& services, Orders& orders, net::Fd listener,
                   Ports ports, std::vector<std::string> command,
                   std::function<void()> on_handed_over)
    : services_(services), orders_(orders), listener_(std::move(listener)), ports_(ports),
      command_(std::move(command)), on_handed_over_(std::move(on_handed_over)),
      connection_(loop, [this](short) { onConnection(); }),
      successor_spoke_(loop, [this](short) { onSuccessorReady(); }),
      child_ended_(loop, [this](short) { onChildEnded(); }) {
  connection_.watch(listener_.get(), EV_READ);
  child_ended_.watchSignal(SIGCHLD);
}

void Handover::onConnection() {
  auto channel = net::LocalChannel::accept(listener_);
  if (!channel) {
    return;
  }
  // Another user is not even read from, since that would block the loop.
  if (const uid_t user = channel->peer().user; user != 0 && user != geteuid()) {
    channel->send(errorOf("only its own user and root may restart it"));
    return;
  }
  channel->setTimeout(kRestartPatience);
  const std::optional<std::string> request = channel->receive();
  if (successor_ || (request == kRestart && child_ != 0)) {
    channel->send(errorOf("another restart is under way"));
  } else if (getpid() == 1) {
    channel->send(errorOf("it is its container's first process, whose exit would end the new one"));
  } else if (request == kRestart) {
    startSuccessor(std::move(*channel));
  } else if (request == kTakeOver) {
    offerTo(std::move(*channel));
  } else {
    channel->send(errorOf("its release does not know this kind of restart"));
  }
}

void Handover::startSuccessor(net::LocalChannel requester) {
  requester_ = std::move(requester);
  std::vector<std::string> words = command_;
  std::vector<char*> arguments;
  for (std::string& word : words) {
    arguments.push_back(word.data());
  }
  arguments.push_back(nullptr);
  pid_t child = 0;
  if (const int error =
          posix_spawn(&child, arguments[0], nullptr, nullptr, arguments.data(), environ)) {
    answerRequester(
        errorOf(fmt::format("cannot start {}: {}", command_[0], net::describeError(error))));
    return;
  }
  child_ = child;
  spdlog::info("restarting, as process {}", child_);
}

void Handover::onChildEnded() {
  if (int status = 0; child_ != 0 && waitpid(child_, &status, WNOHANG) == child_) {
    child_ = 0;
    const std::string cause =
        WIFEXITED(status) ? fmt::format("the new process exited with {}", WEXITSTATUS(status))
                          : fmt::format("the new process died of signal {}", WTERMSIG(status));
    spdlog::warn("the restart failed, and this process goes on: {}", cause);
    answerRequester(errorOf(cause + ", and the old one goes on; the gateway's log has the cause"));
  }
}

void Handover::offerTo(net::LocalChannel successor) {
  const config::Config& config = services_.config.current()->config;
  JsonWriter offer;
  offer.integer("pid", getpid());
  offer.text("listen", config.listen.text());
  offer.text("admin", config.admin_listen.text());
  offer.boolean("has_keys", !config.keys.empty());
  services_.owners.addSharer();
  successor.send(offer.finish(), {ports_.applications.get(), ports_.admin.get(), listener_.get()});
  successor.send(services_.seed);
  successor_spoke_.watch(successor_.emplace(std::move(successor)).socket().get(), EV_READ);
}

// It blocks the control loop for two syncs of the journal.
void Handover::onSuccessorReady() {
  successor_spoke_.cancel();
  net::LocalChannel channel = std::move(*std::exchange(successor_, std::nullopt));
  const pid_t successor = channel.peer().pid;
  Result<void> handed = fail("the new process did not get ready");
  if (channel.receive() == kReady && channel.send(stateToHandOver())) {
    handed = services_.journal.handOver(forJournal(std::move(channel), successor));
  }
  if (!handed) {
    services_.owners.removeSharer();
    spdlog::warn("nothing was handed over: {}", handed.error());
    return;
  }
  spdlog::info("handed over to process {}", successor);
  connection_.cancel();
  child_ended_.cancel();
  tellSystemdOf(successor);
  on_handed_over_();
  // Only now, so that no connection made after `warmgate restart` comes to this process.
  answerRequester(fmt::format(R"({{"pid":{}}})", successor));
}

std::string Handover::stateToHandOver() {
  Message message{.orders = orders_.standing()};
  // The new config may need other roles, and a message cannot carry a pin's body.
  std::erase_if(message.orders, [](const Order& order) { return !order.isAboutDrains(); });
  // A cluster's gateways learn where prompts went from Redis.
  if (!services_.config.current()->config.cluster) {
    message.events = services_.router.with(&Router::history);
  }
  return message.encode();
}

void Handover::answerRequester(std::string_view json) {
  if (const std::optional<net::LocalChannel> requester = std::exchange(requester_, std::nullopt)) {
    requester->send(json);
  }
}

} // namespace warmgate::gateway
