#include "gateway/restart/protocol.h"

#include <cerrno>
#include <csignal>

#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

namespace warmgate::gateway {
namespace {

class JournalChannel final : public journal::Channel {
public:
  JournalChannel(net::LocalChannel channel, std::optional<pid_t> successor)
      : channel_(std::move(channel)), successor_(successor) {
    channel_.setTimeout(successor ? kRestartPatience : Duration::zero());
  }

  bool send(std::string_view message) override { return channel_.send(message); }

  // The old process accepts nothing until the first answer. A successor that is late with it may
  // have the journal's lock, and only its death frees that.
  std::optional<std::string> receive() override {
    errno = 0;
    std::optional<std::string> message = channel_.receive();
    if (const std::optional<pid_t> successor = std::exchange(successor_, std::nullopt)) {
      if (!message && errno == EAGAIN && *successor > 0) {
        kill(*successor, SIGKILL);
      }
      channel_.setTimeout({});
    }
    return message;
  }

private:
  net::LocalChannel channel_;
  std::optional<pid_t> successor_;
};

} // namespace

std::string restartSocketOf(const std::filesystem::path& journal_dir) {
  struct stat folder {};
  return stat(journal_dir.c_str(), &folder) == 0
             ? fmt::format("warmgate/{}/{}", folder.st_dev, folder.st_ino)
             : "";
}

// Any user can take an abstract name.
std::optional<net::LocalChannel> connectToGateway(const std::filesystem::path& journal_dir) {
  struct stat folder {};
  auto channel = net::LocalChannel::connect(restartSocketOf(journal_dir));
  if (stat(journal_dir.c_str(), &folder) != 0 || !channel) {
    return std::nullopt;
  }
  const uid_t user = channel->peer().user;
  return user == 0 || user == geteuid() || user == folder.st_uid
             ? std::optional(std::move(*channel))
             : std::nullopt;
}

std::unique_ptr<journal::Channel> forJournal(net::LocalChannel channel,
                                             std::optional<pid_t> successor) {
  return std::make_unique<JournalChannel>(std::move(channel), successor);
}

} // namespace warmgate::gateway
