#include "tools/trial/workloads/plan.h"
#include "tools/trial/workloads/random.h"

namespace warmgate::trial {
namespace {

class Families final : public Planner {
public:
  explicit Families(const WorkloadOptions& options)
      : random_(options.seed), poisson_(options.arrivals != Arrivals::Fixed),
        own_tokens_(options.input_tokens.value()), output_tokens_(options.output_tokens.value()) {
    if (options.kind == WorkloadKind::Prefix) {
      prefixes_.resize(options.families.value());
    }
    for (Passage& prefix : prefixes_) {
      prefix = {random_.next(), options.shared_tokens.value()};
    }
  }

  Plan next() override {
    Plan plan{.at = now_, .output_tokens = output_tokens_};
    if (!prefixes_.empty()) {
      plan.passages.push_back(prefixes_[random_.between(0, prefixes_.size() - 1)]);
    }
    plan.passages.push_back({random_.next(), own_tokens_});
    // Drawn either way, so that both schedules have the same calls.
    const double gap = random_.exponential();
    now_ += poisson_ ? gap : 1;
    return plan;
  }

private:
  Random random_;
  bool poisson_;
  size_t own_tokens_;
  size_t output_tokens_;
  std::vector<Passage> prefixes_;
  double now_ = 0;
};

} // namespace

std::unique_ptr<Planner> planFamilies(const WorkloadOptions& options) {
  return std::make_unique<Families>(options);
}

} // namespace warmgate::trial
