#pragma once

#include <iterator>
#include <string>

#include <fmt/format.h>

#include "journal/pricing.h"
#include "router/stats.h"

namespace warmgate::gateway {

// A page in Prometheus's text format.
class Exposition {
public:
  void family(std::string_view type, std::string_view name, std::string_view help) {
    name_ = name;
    fmt::format_to(out(), "# HELP warmgate_{0} {1}\n# TYPE warmgate_{0} {2}\n", name, help, type);
  }

  // Each of these two writes a family that has one sample, without labels.
  void gauge(std::string_view name, std::string_view help, uint64_t value) {
    family("gauge", name, help);
    fmt::format_to(out(), "warmgate_{} {}\n", name, value);
  }

  template <typename Number = uint64_t>
  void counter(std::string_view name, std::string_view help, std::type_identity_t<Number> value) {
    family("counter", name, help);
    fmt::format_to(out(), "warmgate_{} {}\n", name, value);
  }

  // The value must need no escaping, as codes and endpoints' names do not.
  void sample(std::string_view label, std::string_view label_value, uint64_t value) {
    fmt::format_to(out(), "warmgate_{}{{{}=\"{}\"}} {}\n", name_, label, label_value, value);
  }

  // `labels` are between braces, with any text in them escaped.
  void labelled(std::string_view labels, auto value) {
    fmt::format_to(out(), "warmgate_{}{} {}\n", name_, labels, value);
  }

  void dollars(std::string_view labels, journal::Micros micros) {
    labelled(labels, static_cast<double>(micros / 1e6));
  }

  template <typename Enum, typename Count, size_t kSize>
  void samplesBy(std::string_view label, const std::array<Count, kSize>& values) {
    for (size_t i = 0; i < kSize; ++i) {
      sample(label, journal::name(static_cast<Enum>(i)), values[i]);
    }
  }

  void histogram(std::string_view name, std::string_view help, const router::Histogram& values) {
    family("histogram", name, help);
    const auto& bounds = router::Histogram::kBoundsMicros;
    uint64_t count = 0;
    for (size_t i = 0; i < values.counts.size(); ++i) {
      count += values.counts[i];
      const std::string bound = i < bounds.size() ? fmt::to_string(seconds(bounds[i])) : "+Inf";
      fmt::format_to(out(), "warmgate_{}_bucket{{le=\"{}\"}} {}\n", name, bound, count);
    }
    fmt::format_to(out(), "warmgate_{0}_sum {1}\nwarmgate_{0}_count {2}\n", name,
                   seconds(values.sum.count()), count);
  }

  std::string take() { return std::move(text_); }

private:
  static double seconds(int64_t micros) { return static_cast<double>(micros) / 1e6; }
  std::back_insert_iterator<std::string> out() { return std::back_inserter(text_); }

  std::string text_;
  std::string_view name_;
};

} // namespace warmgate::gateway
