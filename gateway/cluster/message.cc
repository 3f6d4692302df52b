#include "gateway/cluster/message.h"

#include <algorithm>
#include <span>

#include "gateway/cluster/wire.h"

namespace warmgate::gateway {
namespace {

using router::BlockHash;
using router::PeerEvent;

void write(const router::GatewayLoad& load, WireWriter& out) {
  for (const size_t count : {load.running, load.queued, load.decoding}) {
    out.number(count);
  }
  out.flag(load.is_drained);
  out.flag(load.is_switching);
  out.number(static_cast<uint64_t>(load.role.value_or(config::Role::Auto)));
}

router::GatewayLoad readLoad(WireReader& in) {
  router::GatewayLoad load{in.number(UINT32_MAX), in.number(UINT32_MAX), in.number(UINT32_MAX),
                           in.flag(), in.flag()};
  const config::Role role = in.upTo(config::Role::Auto);
  load.role = role != config::Role::Auto ? std::optional(role) : std::nullopt;
  return load;
}

void write(const Order& order, WireWriter& out) {
  out.number(static_cast<uint64_t>(order.kind));
  out.text(order.target);
  out.number(static_cast<uint64_t>(order.role));
  out.number(order.at_us);
  out.number(order.hint.messages ? *order.hint.messages + 1 : 0);
  out.number(order.hint.bytes);
}

Order readOrder(WireReader& in) {
  Order order{.kind = in.upTo(Order::Kind::Unpin),
              .target = in.text(),
              .role = in.upTo(config::Role::Auto),
              .at_us = static_cast<int64_t>(in.number(INT64_MAX / 2))};
  if (const size_t messages = in.number(uint64_t{UINT32_MAX} + 1); messages > 0) {
    order.hint.messages = messages - 1;
  }
  order.hint.bytes = in.number(UINT32_MAX);
  return order;
}

void write(const PeerEvent& event, WireWriter& out) {
  out.number(static_cast<uint64_t>(event.kind));
  out.number(event.id);
  if (event.kind == PeerEvent::Kind::Ended) {
    out.number(static_cast<uint64_t>(event.ending));
    out.flag(event.goes_on);
    return;
  }
  if (event.kind == PeerEvent::Kind::Finished) {
    out.number(std::min<size_t>(event.output_bytes, UINT32_MAX));
    return;
  }
  if (event.kind == PeerEvent::Kind::Load) {
    out.number(event.endpoint);
    write(event.load, out);
    return;
  }
  out.flag(event.shows_prefill);
  out.flag(event.is_repeated);
  for (const uint64_t value :
       {event.call, event.endpoint, static_cast<uint64_t>(event.role), event.yields_here,
        event.yields_elsewhere, event.breakpoints.size()}) {
    out.number(value);
  }
  for (const size_t position : event.breakpoints) {
    out.number(position);
  }
  const std::span<const BlockHash> all = event.prompt->blocks();
  const std::span<const BlockHash> blocks = all.first(std::min(all.size(), Message::kMaxBlocks));
  out.number(blocks.size());
  size_t end = 0;
  for (const BlockHash& block : blocks) {
    out.hash(block.hash);
    out.number(block.end - std::exchange(end, block.end));
  }
}

// One more than the count, or 0 for none.
std::optional<int64_t> readTokens(WireReader& in) {
  const auto number = static_cast<int64_t>(in.number(INT64_MAX));
  return number > 0 ? std::optional(number - 1) : std::nullopt;
}

PeerEvent readEvent(WireReader& in) {
  PeerEvent event{.kind = in.upTo(PeerEvent::Kind::Load), .id = in.number()};
  if (event.kind == PeerEvent::Kind::Ended) {
    event.ending = static_cast<journal::Ending>(in.number(journal::kEndingCount - 1));
    event.goes_on = in.flag();
    return event;
  }
  if (event.kind == PeerEvent::Kind::Finished) {
    event.output_bytes = in.number(UINT32_MAX);
    return event;
  }
  if (event.kind == PeerEvent::Kind::Load) {
    event.endpoint = in.number();
    event.load = readLoad(in);
    return event;
  }
  event.shows_prefill = in.flag();
  event.is_repeated = in.flag();
  event.call = in.number();
  event.endpoint = in.number();
  event.role = in.upTo(PeerEvent::Role::Warmer);
  event.yields_here = in.number();
  event.yields_elsewhere = in.number();
  event.breakpoints.resize(in.count());
  for (size_t& position : event.breakpoints) {
    position = in.number();
  }
  std::vector<BlockHash> blocks(in.number(Message::kMaxBlocks));
  size_t end = 0;
  for (BlockHash& block : blocks) {
    block = {in.hash(), end += in.number(UINT32_MAX)};
  }
  in.expect(!blocks.empty());
  event.prompt = std::make_shared<const router::Fingerprint>(std::move(blocks));
  return event;
}

void write(const Amount& amount, WireWriter& out) {
  out.integer(amount.tokens);
  out.integer(amount.usd_nanos);
}

Amount readAmount(WireReader& in) {
  return Amount() + Amount{in.integer(), in.integer()};
}

void write(const journal::KeySpend& total, WireWriter& out) {
  out.text(total.key);
  out.integer(total.as_of_us);
  total.spend.forEachOpen(0, [&out](const journal::Spend::Window& window) {
    out.number(static_cast<uint64_t>(window.per) + 1);
    out.number(window.first_day);
    write(window.amount, out);
  });
  out.number(0);
}

journal::KeySpend readTotal(WireReader& in) {
  journal::KeySpend total{.key = in.text(), .as_of_us = in.integer()};
  while (const uint64_t per = in.number(journal::kPers.size())) {
    total.spend.add({journal::kPers[per - 1], static_cast<int32_t>(in.number(journal::kLastDay)),
                     readAmount(in)});
  }
  return total;
}

void write(const SpendNews& news, WireWriter& out) {
  out.text(news.ledger);
  out.number(news.serial);
  out.flag(news.is_leaving);
  out.number(news.heard.size());
  for (const auto& [peer, serial] : news.heard) {
    out.number(peer);
    out.number(serial);
  }
  out.number(news.own.size());
  for (const KeyReport& report : news.own) {
    write(report.total, out);
    out.number(report.load.in_flight);
    write(report.load.running.expected, out);
    write(report.load.running.worst, out);
    out.integer(report.taken.calls);
    out.integer(report.taken.tokens);
  }
  out.number(news.relayed.size());
  for (const auto& [ledger, total] : news.relayed) {
    out.text(ledger);
    write(total, out);
  }
}

SpendNews readSpend(WireReader& in) {
  SpendNews news{.ledger = in.text(), .serial = in.number(), .is_leaving = in.flag()};
  for (size_t left = in.count(); left > 0 && in.good(); --left) {
    news.heard.insert({in.number(), in.number()});
  }
  for (size_t left = in.count(); left > 0 && in.good(); --left) {
    news.own.push_back({readTotal(in),
                        {in.number(UINT32_MAX), {readAmount(in), readAmount(in)}},
                        {in.integer(), in.integer()}});
  }
  for (size_t left = in.count(); left > 0 && in.good(); --left) {
    news.relayed.push_back({in.text(), readTotal(in)});
  }
  return news;
}

} // namespace

std::string Message::encode() const {
  WireWriter out;
  out.number(peer);
  out.text(run);
  out.number(sent_at.time_since_epoch().count());
  out.number(events.size());
  for (const PeerEvent& event : events) {
    write(event, out);
  }
  out.number(counts.size());
  for (const WarmerCount& count : counts) {
    out.number(count.id);
    out.number(count.input_tokens.value_or(-1) + 1);
    out.number(count.cached_tokens.value_or(-1) + 1);
  }
  out.number(questions.size());
  for (const Question& question : questions) {
    out.number(question.number);
    out.number(question.ids.size());
    for (const StoredId& id : question.ids) {
      out.hash(id);
    }
  }
  out.number(orders.size());
  for (const Order& order : orders) {
    write(order, out);
  }
  if (spend) {
    write(*spend, out);
  }
  return out.take();
}

// What follows the known parts is left to later releases.
std::optional<Message> Message::decode(std::string_view bytes) {
  WireReader in(bytes);
  Message message{
      .peer = in.number(), .run = in.text(), .sent_at = MonoTime(Duration(in.number(INT64_MAX)))};
  for (size_t left = in.count(); left > 0 && in.good(); --left) {
    message.events.push_back(readEvent(in));
  }
  for (size_t left = in.count(); left > 0 && in.good(); --left) {
    message.counts.push_back({in.number(), readTokens(in), readTokens(in)});
  }
  for (size_t left = in.count(); left > 0 && in.good(); --left) {
    Question& question = message.questions.emplace_back(Question{in.number()});
    for (size_t ids = in.count(); ids > 0 && in.good(); --ids) {
      question.ids.push_back(in.hash());
    }
  }
  for (size_t left = in.count(); left > 0 && in.good(); --left) {
    message.orders.push_back(readOrder(in));
  }
  if (!in.isAtEnd()) {
    message.spend = readSpend(in);
  }
  return in.good() ? std::optional(std::move(message)) : std::nullopt;
}

} // namespace warmgate::gateway
