#pragma once

#include <string>

#include "gateway/admin/history.h"
#include "gateway/admin/journal_queries.h"
#include "gateway/admin/reloader.h"
#include "gateway/cluster/orders.h"
#include "gateway/discovery/discovery.h"
#include "gateway/http/server/stream.h"
#include "gateway/runtime/services.h"
#include "router/protocol/request.h"

namespace warmgate::gateway {

// One request on the operators' port.
class AdminHandler final : public http::RequestHandler {
public:
  AdminHandler(Services& services, ActionLog& actions, Orders& orders, Reloader& reloader,
               const Discovery& discovery, const History& history, JournalQueries& queries,
               http::ServerStream& client)
      : services_(services), actions_(actions), orders_(orders), reloader_(reloader),
        discovery_(discovery), history_(history), queries_(queries), client_(client) {}

  void onHead(http::RequestHead head) override;
  void onBody(std::string_view bytes) override;
  void onEnd() override;
  void onRejected(const http::ProtocolError& error) override;
  void onInterrupted(http::Interruption /*cause*/) override { stopAwaiting(); }

private:
  // False if there is no such page.
  bool answerRead(const http::RequestHead& head);
  JournalQueries::OnAnswer awaitAnswer();
  void stopAwaiting();
  void record(journal::AdminAction action) { actions_.record(actor_, action); }
  void refuse(journal::AdminAction action, const Refusal& refusal);
  void pin();
  void reload();
  // `action` is what follows /endpoints/.
  void controlEndpoint(std::string_view action);
  void changeRole();
  void control(const Order& order, const journal::AdminAction& action);
  void beginPin(const http::RequestHead& head);

  Services& services_;
  ActionLog& actions_;
  Orders& orders_;
  Reloader& reloader_;
  const Discovery& discovery_;
  const History& history_;
  JournalQueries& queries_;
  http::ServerStream& client_;
  JournalQueries::OnAnswer on_answer_; // While the journal is being read.
  std::shared_ptr<Reloader::OnOutcome::element_type> on_reloaded_;
  Actor actor_;
  // Only a role and a pin have a body.
  bool has_role_body_ = false;
  std::string role_of_; // An endpoint's name.
  std::string pin_key_; // A key's name.
  router::PrefixHint hint_;
  std::string body_;
};

} // namespace warmgate::gateway
