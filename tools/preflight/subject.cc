#include "tools/preflight/subject.h"

namespace warmgate::preflight {

Subject::Fetched Subject::fetch(http::Request request) {
  return session.fetch(upstream.pool, std::move(request), options.timeout);
}

std::vector<Subject::Fetched> Subject::fetchAll(std::vector<http::Request> requests) {
  std::vector<trial::Session::Errand> errands;
  for (http::Request& request : requests) {
    errands.push_back({&upstream.pool, std::move(request)});
  }
  return session.fetchAll(std::move(errands), requests.size(), options.timeout);
}

bool Subject::note(Check check) {
  if (session.interrupted()) {
    return false;
  }
  check.model = model;
  const Status status = checks.emplace_back(std::move(check)).status;
  return status == Status::Passed || status == Status::Warning;
}

std::string describe(const Subject& subject, const Subject::Fetched& fetched) {
  const auto body = trial::bodyOf(fetched, subject.settings().api_key);
  return body ? "status " + std::to_string(fetched->head.status) : body.error();
}

} // namespace warmgate::preflight
