#pragma once

#include <optional>

#include "journal/format/records.h"
#include "router/protocol/request.h"
#include "router/protocol/rewrite/rewrite.h"

namespace warmgate::router {

// Whether a pre-warm of one request may go to one endpoint, and when it pays there.
class PrewarmPolicy {
public:
  PrewarmPolicy(const Request& request, const Recipient& recipient, bool is_metered)
      : request_(request), recipient_(recipient), is_metered_(is_metered),
        output_tokens_(request.dialect().prewarmOutputTokens(request.scan.layout, recipient)) {}

  // Whether a pre-warm of the first `length` bytes has no side effects, such as running a tool.
  bool isHarmless(size_t length) const;

  // The fewest waiters whose saving covers the worst cost of a pre-warm of so many tokens. Absent
  // if no burst would. If the route asks for pre-warms, one more sharer is assumed.
  std::optional<size_t> quorum(int64_t tokens, bool is_asked_for) const;

  // Whether its answer comes as its prefill ends.
  bool answersAtOnce() const { return output_tokens_ <= 1; }
  journal::Usage worstUsage(int64_t tokens) const;
  const Recipient& recipient() const { return recipient_; }

private:
  const Request& request_;
  const Recipient recipient_;
  const bool is_metered_;
  const size_t output_tokens_;
};

} // namespace warmgate::router
