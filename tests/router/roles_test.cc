#include <random>

#include "router/protocol/rewrite/rewrite.h"
#include "tests/router/scenario.h"

namespace warmgate::router {
namespace {

using namespace std::chrono_literals;
using config::EngineKind;
using config::Role;
using journal::Code;
using journal::EndpointState;

std::string bodyOfLeg(std::string body, const Leg& leg) {
  return edited(std::move(body), {.leg = &leg});
}

TEST(Leg, DropsMembersWhereverTheyStand) {
  const Leg decode = Leg::after(
      R"({"choices":[{"kv_transfer_params":{}}], "kv_transfer_params" : { "a":[1e3] } })");
  EXPECT_EQ(bodyOfLeg(R"({ "kv_transfer_params":1 , "bootstrap_room":2,"model":"m" })", decode),
            R"({ "kv_transfer_params":{ "a":[1e3] }, "model":"m" })");
  EXPECT_EQ(bodyOfLeg(R"({"model":"m","x":{"stream":1},"kv_transfer_param\u0073":[{}]})", decode),
            R"({"kv_transfer_params":{ "a":[1e3] },"model":"m","x":{"stream":1}})");
  for (const char* reply :
       {"", "[]", R"({"kv_transfer_params":null})", R"({"kv_transfer_params":{"a":}})"}) {
    EXPECT_EQ(Leg::after(reply).params, "") << reply;
  }
}

TEST(Leg, GivesEachPromptOfABatchARoom) {
  const Leg leg{
      .kind = Leg::Kind::Bootstrap, .api = Api::Completions, .bootstrap = {"p", 1}, .room = 7};
  const std::string one = R"({"bootstrap_host":"p","bootstrap_port":1,"bootstrap_room":7,)";
  const std::string two =
      R"({"bootstrap_host":["p","p"],"bootstrap_port":[1,1],"bootstrap_room":[7,8],)";
  EXPECT_EQ(bodyOfLeg(R"({"prompt":[4,5]})", leg), one + R"("prompt":[4,5]})");
  EXPECT_EQ(bodyOfLeg(R"({"prompt":["a",[5]]})", leg), two + R"("prompt":["a",[5]]})");
}

class Roles : public Scenario {
protected:
  void startWith(const std::vector<Role>& roles, size_t permits = 256) {
    addEndpoints(roles.size());
    route().split_min_tokens = 0;
    for (size_t at = 0; at < roles.size(); ++at) {
      config_.endpoints[at].role = roles[at];
      config_.endpoints[at].max_in_flight = permits;
    }
    start({.engine = EngineKind::Vllm});
  }

  CallId lone() { return arrive(ask("", "hello")); }

  void prefill(CallId id) {
    router_->prefilled(id, decision(id).generation, {});
    deliver();
  }
};

TEST_F(Roles, DecodersPermitsGoToTheLongestWaitingAtAnyPrefill) {
  route().policy = config::Policy::RoundRobin;
  startWith({Role::Prefill, Role::Prefill, Role::Decode}, 1);
  const std::vector calls{lone(), lone(), lone(), lone()};
  for (const CallId id : calls) {
    ASSERT_TRUE(isSent(id));
    EXPECT_EQ(decision(id).decoder, 2U);
    EXPECT_EQ(router_->load().running, 1U);
    prefill(id);
    EXPECT_EQ(router_->load().running, 1U);
    finish(id);
  }
}

TEST_F(Roles, AFallbackTakesCallsWhileNoDecoderIsUp) {
  addEndpoints(3);
  config_.endpoints[0].role = Role::Prefill;
  config_.endpoints[1].role = Role::Decode;
  route().endpoints = {0, 1};
  route().fallback = {{2}};
  start();
  observe(1, {.state = EndpointState::Down});
  const CallId call = lone();
  EXPECT_EQ(placeOf(call), 2U);
  EXPECT_FALSE(decision(call).decoder);
}

TEST_F(Roles, AReloadThatLeavesARouteShortUndoesTheOperatorsRoles) {
  startWith({Role::Prefill, Role::Decode, Role::Decode});
  ASSERT_TRUE(router_->setRole(1, Role::Prefill));
  configureByPosition(*router_, config_);
  EXPECT_EQ(router_->load().endpoints[1].role, Role::Prefill);
  addEndpoints(2);
  configureByPosition(*router_, config_);
  EXPECT_EQ(router_->load().endpoints[1].role, Role::Decode);
}

TEST_F(Roles, NoSequenceOfEventsLosesAPermitOrACall) {
  std::mt19937 random(1);
  route().prewarm.rewarm = 0;
  route().retries = 2;
  startWith({Role::Prefill, Role::Prefill, Role::Decode, Role::Both}, 2);
  std::map<CallId, bool> open; // Whether it has answered.
  size_t splits = 0;
  const auto end_prewarms = [this] {
    for (const effect::StartPrewarm& ordered : take<effect::StartPrewarm>()) {
      if (router_->beginPrewarm(ordered.endpoint, ordered.warmer)) {
        router_->endPrewarm(ordered.endpoint, ordered.warmer, {});
      }
      deliver();
    }
  };
  for (int step = 0; step < 40'000; ++step) {
    const size_t roll = random() % 100;
    const EndpointId at = random() % 4;
    if (roll < 15 || open.empty()) {
      open[roll % 2 == 0 ? lone()
                         : sharer(roll % 3 == 0 ? R"("n":2,)" : "", static_cast<char>('a' + at))] =
          false;
    } else if (roll < 17) {
      std::ignore = router_->setRole(at, static_cast<Role>(random() % 3));
    } else if (roll < 20) {
      observe(at, {random() % 4 == 0 ? EndpointState::Down : EndpointState::Up, EngineKind::Vllm});
    } else if (roll < 24) {
      pass(2s);
    } else if (const auto call = std::next(open.begin(), static_cast<int>(random() % open.size()));
               roll < 28) {
      finish(call->first, {Code::ClientLeft});
      open.erase(call);
    } else if (const CallId id = call->first; !isSent(id)) {
      continue;
    } else if (roll < 50 && decision(id).decoder) {
      ++splits;
      prefill(id);
    } else if (roll < 60 && !call->second) {
      const bool at_decoder = decision(id).decoder && roll % 2 == 0;
      if (!failAttempt(id,
                       failure({.code = Code::UpstreamUnreachable, .at_decoder = at_decoder}))) {
        open.erase(call);
      }
    } else if (!std::exchange(call->second, true)) {
      answer(id);
    } else {
      finish(id);
      open.erase(call);
    }
    deliver();
    end_prewarms();
    std::erase_if(open, [this](const auto& call) {
      const bool is_refused = decision(call.first).action == Decision::Action::Refuse;
      if (is_refused) {
        finish(call.first, {decision(call.first).refusal});
      }
      return is_refused;
    });
    const Load load = router_->load();
    ASSERT_EQ(load.running,
              std::ranges::count_if(open, [this](const auto& call) { return isSent(call.first); }));
    for (const EndpointLoad& endpoint : load.endpoints) {
      ASSERT_LE(endpoint.running, 2U);
    }
  }
  EXPECT_GT(splits, 150U);
}

} // namespace
} // namespace warmgate::router
