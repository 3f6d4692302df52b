#include "gateway/http/http1_parser.h"

#include <algorithm>
#include <limits>

// Beast asserts wrongly on an empty chunked body that is split after its fourth byte.
#define BOOST_DISABLE_ASSERTS
#include <boost/beast/http/basic_parser.hpp>

namespace warmgate::http {
namespace {

namespace beast = boost::beast;
using BeastError = beast::http::error;

std::string_view standard(beast::string_view text) {
  return {text.data(), text.size()};
}

// What Beast's callbacks report of one message.
struct Parsed {
  std::string method;
  std::string target;
  int status = 0;
  bool http10 = false;
  Headers headers;
  std::optional<uint64_t> body_length;
  std::string_view body;
  int transfer_encodings = 0;
  bool head_done = false;
  bool keep_alive = false;
  bool ends_at_close = false;
  bool done = false;
};

template <bool kIsRequest>
class Adapter final : public beast::http::basic_parser<kIsRequest> {
public:
  Adapter(Parsed& parsed, size_t max_head) : parsed_(parsed) {
    this->header_limit(static_cast<uint32_t>(max_head));
    this->body_limit(std::numeric_limits<uint64_t>::max());
  }

  size_t parse(std::string_view input, beast::error_code& error) {
    const size_t used = this->put(boost::asio::const_buffer(input.data(), input.size()), error);
    if (!parsed_.head_done && this->is_header_done()) {
      parsed_.head_done = true;
      parsed_.keep_alive = this->keep_alive();
      parsed_.ends_at_close = this->need_eof();
      if (this->is_done()) {
        parsed_.body_length = 0;
      } else if (const auto length = this->content_length()) {
        parsed_.body_length = *length;
      }
    }
    parsed_.done = this->is_done();
    return used;
  }

private:
  using Error = beast::error_code;
  using Text = beast::string_view;

  void on_request_impl(beast::http::verb, Text method, Text target, int version, Error&) override {
    parsed_.method = standard(method);
    parsed_.target = standard(target);
    parsed_.http10 = version == 10;
  }
  void on_response_impl(int status, Text, int version, Error& error) override {
    if (status < 100) {
      error = BeastError::bad_status;
    }
    parsed_.status = status;
    parsed_.http10 = version == 10;
  }
  void on_field_impl(beast::http::field field, Text name, Text value, Error& error) override {
    if (parsed_.head_done) {
      return; // A trailer must not pass for a header.
    }
    if (parsed_.headers.size() == kMaxHeaderFields) {
      error = BeastError::header_limit;
    } else if (field == beast::http::field::transfer_encoding &&
               (++parsed_.transfer_encodings > 1 || parsed_.http10 ||
                !equalsIgnoringCase(standard(value), "chunked"))) {
      error = BeastError::bad_transfer_encoding;
    } else {
      parsed_.headers.add(standard(name), standard(value));
    }
  }
  size_t on_body_impl(Text body, Error&) override {
    parsed_.body = standard(body);
    return body.size();
  }
  size_t on_chunk_body_impl(uint64_t, Text body, Error& error) override {
    return on_body_impl(body, error);
  }
  void on_header_impl(Error&) override {}
  void on_body_init_impl(const boost::optional<uint64_t>&, Error&) override {}
  void on_chunk_header_impl(uint64_t, Text, Error&) override {}
  void on_finish_impl(Error&) override {}

  Parsed& parsed_;
};

size_t countFields(const Headers& headers, std::string_view name) {
  size_t count = 0;
  for (size_t i = 0; i < headers.size(); ++i) {
    count += headers[i].name == name ? 1 : 0;
  }
  return count;
}

// "http://host/path" is a valid target, and means "/path".
void dropSchemeAndHost(std::string& target) {
  const size_t scheme_end = target.starts_with('/') ? std::string::npos : target.find("://");
  if (scheme_end != std::string::npos) {
    target.erase(0, target.find_first_of("/?", scheme_end + 3));
    target.insert(0, target.starts_with('/') ? 0 : 1, '/');
  }
}

} // namespace

// A Beast parser serves one message, so this makes a new one in place for each.
class Http1Parser::Message {
public:
  Parsed parsed;

  bool open() const { return request_ || response_; }

  void begin(Reads reads, size_t max_head) {
    parsed = {};
    if (reads == Reads::Requests) {
      request_.emplace(parsed, max_head);
    } else {
      response_.emplace(parsed, max_head);
    }
  }

  size_t parse(std::string_view input, beast::error_code& error) {
    parsed.body = {};
    if (request_) {
      return request_->parse(input, error);
    }
    return response_ ? response_->parse(input, error) : 0;
  }

  void end() {
    request_.reset();
    response_.reset();
  }

private:
  std::optional<Adapter<true>> request_;
  std::optional<Adapter<false>> response_;
};

Http1Parser::Http1Parser(Reads reads, size_t max_head)
    : reads_(reads), max_head_(max_head), message_(std::make_unique<Message>()) {}

Http1Parser::~Http1Parser() = default;

void Http1Parser::feed(std::string_view bytes) {
  if (input_.empty()) {
    std::string().swap(kept_);
    input_ = bytes;
    return;
  }
  keepUnread();
  kept_.append(bytes);
  input_ = kept_;
}

void Http1Parser::keepUnread() {
  if (kept_.empty()) {
    kept_.assign(input_);
  } else {
    kept_.erase(0, kept_.size() - input_.size());
  }
  input_ = kept_;
}

Http1Parser::Step Http1Parser::next() {
  if (!error_.cause.empty()) {
    return Step::Error;
  }
  const Parsed& parsed = message_->parsed;
  while (true) {
    if (message_->open() && parsed.done) {
      message_->end();
      if (reads_ == Reads::Responses && parsed.status < 200) {
        continue;
      }
      return Step::End;
    }
    if ((!message_->open() && !beginMessage()) || input_.empty()) {
      return needMore();
    }
    const bool in_head = !parsed.head_done;
    beast::error_code error;
    const size_t used = message_->parse(input_, error);
    input_.remove_prefix(used);
    head_bytes_ += in_head ? used : 0;
    if (error == BeastError::header_limit || head_bytes_ > max_head_) {
      return failWith(431, ProtocolError::headTooLarge(max_head_).cause);
    }
    if (error == BeastError::need_more) {
      return needMore();
    }
    if (error) {
      return failWith(400, "malformed HTTP: " + error.message());
    }
    if (in_head && parsed.head_done && (reads_ == Reads::Requests || parsed.status >= 200)) {
      return endHead();
    }
    if (!parsed.body.empty()) {
      return Step::Body;
    }
  }
}

bool Http1Parser::beginMessage() {
  input_.remove_prefix(std::min(input_.find_first_not_of("\r\n"), input_.size()));
  if (input_.empty()) {
    return false;
  }
  message_->begin(reads_, max_head_);
  head_bytes_ = 0;
  return true;
}

Http1Parser::Step Http1Parser::endHead() {
  if (reads_ == Reads::Requests) {
    const size_t hosts = countFields(message_->parsed.headers, "host");
    if (hosts > 1 || (hosts == 0 && !isHttp10())) {
      return failWith(400, "malformed HTTP: a request needs exactly one Host header");
    }
    dropSchemeAndHost(message_->parsed.target);
  }
  return Step::Head;
}

Http1Parser::Step Http1Parser::needMore() {
  if (input_.size() > max_head_) {
    return failWith(400, "malformed HTTP: a chunk's size line or trailer is too long");
  }
  // Beast would wait for ever for the CR of these line ends.
  if (!message_->parsed.head_done && input_.ends_with("\n\n")) {
    return failWith(400, "malformed HTTP: lines must end in CR LF");
  }
  keepUnread();
  return Step::NeedMore;
}

Http1Parser::Step Http1Parser::failWith(int status, std::string cause) {
  error_ = {status, std::move(cause)};
  input_ = {};
  return Step::Error;
}

bool Http1Parser::inMessage() const {
  return message_->open();
}

bool Http1Parser::endsAtClose() const {
  return message_->open() && message_->parsed.ends_at_close;
}

RequestHead Http1Parser::takeRequest() {
  Parsed& parsed = message_->parsed;
  return {std::move(parsed.method), std::move(parsed.target), std::move(parsed.headers),
          parsed.body_length};
}

ResponseHead Http1Parser::takeResponse() {
  Parsed& parsed = message_->parsed;
  return {parsed.status, std::move(parsed.headers), parsed.body_length};
}

bool Http1Parser::keepAlive() const {
  return message_->parsed.keep_alive;
}

bool Http1Parser::isHttp10() const {
  return message_->parsed.http10;
}

std::string_view Http1Parser::body() const {
  return message_->parsed.body;
}

} // namespace warmgate::http
