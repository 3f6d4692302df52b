#include "tools/trial/workloads/plan.h"

#include <cstring>
#include <string_view>

#include "tools/trial/workloads/random.h"

namespace warmgate::trial {
namespace {

// Each is one token to the simulator, and to the usual tokenizers.
constexpr std::string_view kWords =
    "act add age ago aid air all and any are arm art ask bad bag bar "
    "bed big bit box boy bus but buy can car cat cup cut day did dog "
    "dry due eat egg end eye far few fit fix fly for fun gas get had "
    "has hat her him his hit hot how ice its job key kid law lay leg "
    "let lie lot low man map may met mix net new nor not now off oil "
    "old one our out own pay pen per pot put ran raw red row run sat "
    "saw say sea see set she sit six sky son sum sun tax tea ten the "
    "tie too top try two use war was way wet who why win yes yet you ";
constexpr size_t kWordCount = kWords.size() / kBytesPerToken;
constexpr size_t kWordsFromDraw = 9;
static_assert(kWordCount == 128);

} // namespace

std::string writePrompt(const std::vector<Passage>& passages) {
  size_t tokens = 0;
  for (const Passage& passage : passages) {
    tokens += passage.tokens;
  }
  std::string text(tokens * kBytesPerToken, ' ');
  char* out = text.data();
  for (const Passage& passage : passages) {
    Random random(passage.id);
    uint64_t bits = 0;
    for (size_t token = 0; token < passage.tokens; ++token, out += kBytesPerToken) {
      bits = token % kWordsFromDraw == 0 ? random.next() : bits / kWordCount;
      std::memcpy(out, &kWords[bits % kWordCount * kBytesPerToken], kBytesPerToken);
    }
  }
  return text;
}

} // namespace warmgate::trial
