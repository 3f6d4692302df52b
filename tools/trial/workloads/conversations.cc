#include <functional>
#include <queue>
#include <utility>

#include "tools/trial/workloads/plan.h"
#include "tools/trial/workloads/random.h"

namespace warmgate::trial {
namespace {

constexpr size_t kFewestTurns = 4;
constexpr size_t kMostTurns = 20;
// No turn follows another sooner than this share of the mean, to leave time for the answer.
constexpr double kLeastPause = 0.5;

constexpr double kFanoutShare = 0.1;
constexpr size_t kNarrowestFanout = 4;
constexpr size_t kWidestFanout = 12;
constexpr size_t kShortestDocument = 4000;
constexpr size_t kLongestDocument = 12'000;
constexpr size_t kQuestionTokens = 100;

// Burn-in: each conversation takes these turns unsent, so the trial starts in steady state.
constexpr double kSettlingTurns = 3 * kMostTurns;

class Conversations final : public Planner {
public:
  explicit Conversations(const WorkloadOptions& options)
      : random_(options.seed),
        fanout_share_(options.kind == WorkloadKind::Fanout ? kFanoutShare : 0),
        input_tokens_(options.input_tokens.value()), output_tokens_(options.output_tokens.value()),
        system_prompts_(options.families.value()), conversations_(options.conversations.value()) {
    for (Passage& prompt : system_prompts_) {
      prompt = {random_.next(), options.shared_tokens.value()};
    }
    const double mean_width = static_cast<double>(kNarrowestFanout + kWidestFanout) / 2;
    const double calls_in_turn = 1 + fanout_share_ * (mean_width - 1);
    mean_pause_ = static_cast<double>(conversations_.size()) * calls_in_turn;
    for (size_t index = 0; index < conversations_.size(); ++index) {
      due_.emplace((random_.fraction() - kSettlingTurns) * mean_pause_, index);
    }
    while (due_.top().first < 0) {
      takeTurn();
    }
    calls_left_ = 0;
  }

  Plan next() override {
    if (calls_left_ == 0) {
      takeTurn();
    }
    --calls_left_;
    Plan plan = turn_;
    if (fanning_out_) {
      plan.passages.push_back({random_.next(), kQuestionTokens});
    }
    return plan;
  }

private:
  struct Conversation {
    std::vector<Passage> history;
    size_t turns_left = 0;
  };
  using Due = std::pair<double, size_t>;

  void takeTurn() {
    const auto [at, index] = due_.top();
    due_.pop();
    due_.emplace(at + mean_pause_ * (kLeastPause + (1 - kLeastPause) * random_.exponential()),
                 index);

    Conversation& conversation = conversations_[index];
    if (conversation.turns_left == 0) {
      conversation.history = {system_prompts_[random_.between(0, system_prompts_.size() - 1)]};
      conversation.turns_left = random_.between(kFewestTurns, kMostTurns);
    }
    --conversation.turns_left;
    const size_t spread = input_tokens_ * 9 / 10;
    conversation.history.push_back(
        {random_.next(), random_.between(input_tokens_ - spread, input_tokens_ + spread)});

    turn_ = {.at = at, .passages = conversation.history, .output_tokens = output_tokens_};
    fanning_out_ = random_.fraction() < fanout_share_;
    calls_left_ = 1;
    if (fanning_out_) {
      turn_.passages.push_back(
          {random_.next(), random_.between(kShortestDocument, kLongestDocument)});
      calls_left_ = random_.between(kNarrowestFanout, kWidestFanout);
    }
  }

  Random random_;
  double fanout_share_;
  size_t input_tokens_;
  size_t output_tokens_;
  std::vector<Passage> system_prompts_;
  std::vector<Conversation> conversations_;
  double mean_pause_ = 0;
  std::priority_queue<Due, std::vector<Due>, std::greater<>> due_;
  // What the calls of the present turn share.
  Plan turn_;
  bool fanning_out_ = false;
  size_t calls_left_ = 0;
};

} // namespace

std::unique_ptr<Planner> planConversations(const WorkloadOptions& options) {
  return std::make_unique<Conversations>(options);
}

} // namespace warmgate::trial
