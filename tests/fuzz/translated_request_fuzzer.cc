// In each direction, a request is refused or becomes one that the gateway can read.
#include "config/base/json.h"
#include "router/protocol/rewrite/own_seals.h"
#include "router/protocol/rewrite/rewrite.h"
#include "router/protocol/scan/scan.h"
#include "router/protocol/translate/translate.h"
#include "tests/fuzz/fuzzing.h"

namespace warmgate::fuzz {

void testOne(std::string_view input) {
  using enum router::Api;
  static const router::Hasher kHasher("a secret for tests");
  const bool is_hosted = input.size() % 2 == 0;
  for (const router::Api from : {Chat, Responses, Messages}) {
    std::string padded(input);
    if (!router::scanBody(from, router::padForScan(padded), kHasher)) {
      continue;
    }
    if (Json::parse(input) && router::mayHaveOwnSeals(input)) {
      require(
          Json::parse(router::edited(std::string(input), {.drops_own_seals = true})).has_value(),
          "a body without its seals is JSON");
    }
    for (const router::Api to : {Chat, Responses, Messages}) {
      if (to == from) {
        continue;
      }
      auto made = router::translateRequest(from, input, {to, is_hosted, true, is_hosted});
      if (!made) {
        require(made.error().field.find_first_of("\r\n") == std::string::npos,
                "a field's name is safe in a header");
        continue;
      }
      const auto scanned = router::scanBody(to, router::padForScan(made->body), kHasher);
      require(scanned || scanned.error().message.find("deep") != std::string::npos,
              "a translation can be scanned");
      require(!scanned || scanned->layout.markers <= 4 ||
                  input.find("cache_") != std::string_view::npos,
              "no more than four markers are added");
    }
  }
  require(Json::parse(router::estimatedCount(OtherAnthropic, input)).has_value(),
          "an estimate is JSON");
}

} // namespace warmgate::fuzz
