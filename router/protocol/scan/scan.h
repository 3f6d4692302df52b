#pragma once

#include <string>
#include <string_view>

#include "config/base/result.h"
#include "journal/codes.h"
#include "router/protocol/scanned_body.h"

namespace warmgate::router {

class ScanMemo;

// A body to be scanned is followed by this many zero bytes.
constexpr size_t kScanPadding = 64;

// Returns the text as it was, which its padding now follows.
inline std::string_view padForScan(std::string& text) {
  const size_t size = text.size();
  return std::string_view(text.append(kScanPadding, '\0')).substr(0, size);
}

struct ScanError {
  journal::Code code = journal::Code::InvalidRequest; // Or `memory_pressure`, which is our fault.
  std::string message;
};

// Checks the body's whole structure and builds no tree. The error names the cause, for the client.
Result<ScannedBody, ScanError> scanBody(Api api, std::string_view body, const Hasher& hasher);
// The same result, sooner if the body starts as others from this `sender` did.
Result<ScannedBody, ScanError> scanBody(Api api, std::string_view body, const Hasher& hasher,
                                        ScanMemo& memo, Hash sender);
// Finds the model in a multipart/form-data body.
Result<ScannedBody, ScanError> scanForm(std::string_view content_type, std::string_view body);

} // namespace warmgate::router
