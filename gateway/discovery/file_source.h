#pragma once

#include <memory>

#include "gateway/discovery/list_source.h"
#include "gateway/net/loop_thread.h"

namespace warmgate::gateway {

// Each line is HOST[:PORT], and may go on with a role and with `drain`. # begins a comment.
Result<std::vector<Listed>> parseEngineList(std::string_view bytes);

// Follows a file that lists engines. It is read on a thread of its own, as it may be on NFS.
class FileSource final : public ListSource {
public:
  FileSource(net::EventLoop& loop, const config::Endpoint& declared,
             std::function<void()> on_change);

private:
  void read();
  void onRead(Result<std::string> bytes);

  net::EventLoop& loop_;
  const std::filesystem::path file_;
  std::optional<Result<std::string>> last_read_;
  bool is_taken_ = false;
  net::Event next_read_;
  const std::shared_ptr<FileSource*> self_ = std::make_shared<FileSource*>(this);
  net::LoopThread reader_;
};

} // namespace warmgate::gateway
