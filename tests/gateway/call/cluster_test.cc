#include <gtest/gtest.h>

#include "gateway/cluster/message.h"
#include "gateway/cluster/message_cipher.h"

namespace warmgate::gateway {
namespace {

using router::BlockHash;
using router::PeerEvent;

Message sample(size_t marks) {
  std::vector<BlockHash> prompt;
  for (uint64_t at = 0; at < marks; ++at) {
    prompt.push_back({{at, ~at}, 512 * at});
  }
  const PeerEvent began{.id = 7,
                        .call = 300,
                        .endpoint = UINT64_MAX,
                        .role = PeerEvent::Role::Unseen,
                        .prompt = std::make_shared<const router::Fingerprint>(prompt),
                        .breakpoints = {512, 1024},
                        .yields_here = 4096,
                        .yields_elsewhere = SIZE_MAX};
  return {.peer = 1ULL << 63,
          .run = "run",
          .sent_at = MonoTime(Duration(5)),
          .events = {began,
                     {.kind = PeerEvent::Kind::Ended, .id = 7, .ending = journal::Ending::Refused}},
          .counts = {{7, 1500, std::nullopt}},
          .questions = {{9, {{5, 6}}}}};
}

TEST(Message, ComesBackWhole) {
  const std::string bytes = sample(3).encode();
  const Message message = Message::decode(bytes).value();
  EXPECT_EQ(message.encode(), bytes);
  EXPECT_EQ(message.events.at(0).prompt->length(), 1024U);
  EXPECT_EQ(message.events.at(0).yields_elsewhere, SIZE_MAX);
  EXPECT_EQ(message.events.at(1).ending, journal::Ending::Refused);
  EXPECT_EQ(message.counts.at(0).input_tokens, 1500);
  EXPECT_EQ(message.counts.at(0).cached_tokens, std::nullopt);
  EXPECT_EQ(message.questions.at(0).ids.at(0), (router::Hash{5, 6}));
}

TEST(Message, TellsOnlyOfTheStartOfAHugePrompt) {
  const Message message = Message::decode(sample(Message::kMaxBlocks + 9).encode()).value();
  EXPECT_EQ(message.events.at(0).prompt->blocks().size(), Message::kMaxBlocks);
}

TEST(Message, NoPartOfOneIsTakenForAWhole) {
  const std::string bytes = sample(3).encode();
  for (size_t size = 0; size < bytes.size(); ++size) {
    EXPECT_FALSE(Message::decode(bytes.substr(0, size))) << size;
  }
  EXPECT_FALSE(Message::decode(sample(0).encode()));
}

TEST(MessageCipher, DecryptsOnlyWhatTheSameSecretEncrypted) {
  MessageCipher ours("one secret");
  const std::string encrypted = ours.encrypt("a message");
  EXPECT_EQ(MessageCipher("one secret").decrypt(encrypted), "a message");
  EXPECT_EQ(encrypted.find("message"), std::string::npos);
  EXPECT_NE(ours.encrypt("a message"), encrypted);
  EXPECT_FALSE(MessageCipher("another secret").decrypt(encrypted));
  for (size_t at = 0; at < encrypted.size(); ++at) {
    std::string changed = encrypted;
    changed[at] ^= 1;
    EXPECT_FALSE(ours.decrypt(changed)) << at;
  }
  EXPECT_EQ(ours.decrypt(encrypted), "a message");
}

} // namespace
} // namespace warmgate::gateway
