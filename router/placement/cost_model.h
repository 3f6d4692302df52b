#pragma once

#include <span>

#include "router/endpoint/admission.h"

namespace warmgate::router {

// The predicted cost of one call at one endpoint. Times are in microseconds.
struct Estimate {
  Endpoint* endpoint = nullptr;
  size_t cached = 0;
  double prefill = 0; // Of the rest of its prompt.
  double ttft = 0;
  double interference = 0; // The delay that it causes to present and future calls.
  bool measured = false;   // If not, the times rest on assumptions, and only their order counts.

  double cost() const { return ttft + interference; }
};

// Whether one prediction is lower than another by more than their noise.
bool isClearlyBelow(double prediction, double other);

// Predicts one call's cost at each endpoint of a route. An endpoint with few samples is assumed to
// be as fast as the others.
class CostModel {
public:
  // It is valid until the index changes.
  CostModel(const Call& call, std::span<Endpoint* const> endpoints, const Admission& admission,
            const PrefixIndex& index, MonoTime now);

  Estimate at(Endpoint& endpoint) const;
  // If `cached` bytes of its prompt were there.
  Estimate at(Endpoint& endpoint, size_t cached) const;
  // For a call that is in that endpoint's queue already, behind `ahead` others.
  Estimate staying(Endpoint& endpoint, size_t ahead) const;
  const PrefixIndex::Path& path() const { return path_; }
  // At the endpoints' usual speed.
  double microsPerByte() const { return first_token_.slope; }

private:
  struct Line {
    double slope = 0;
    double intercept = 0;
    double weight = 0;
  };

  struct Wait {
    double bytes = 0; // Prompt bytes of the waiting calls ahead of it.
    size_t ends = 0;  // Running calls that must end before its turn.
    size_t calls = 0; // Calls that it would run beside.
  };

  Line usualOf(std::span<Endpoint* const> endpoints, LinearFit LatencyModel::*fit) const;
  Line blend(const LinearFit& own, const Line& usual) const;
  Estimate predict(Endpoint& endpoint, size_t cached, const Wait& wait) const;

  const Call& call_;
  const Admission& admission_;
  MonoTime now_;
  PrefixIndex::Path path_;
  Line first_token_;
  Line next_token_;
};

} // namespace warmgate::router
