#include <algorithm>
#include <random>

#include <gtest/gtest.h>

#include "router/prefix/json_text.h"

namespace warmgate::router {
namespace {

TEST(JsonTextTest, AQuotedKeyIsFoundWhereFindFindsIt) {
  std::mt19937 random(1);
  size_t found = 0;
  for (int round = 0; round < 20'000; ++round) {
    std::vector<char> text(random() % 70); // Of its exact size, so that ASan sees an overrun.
    std::ranges::generate(text, [&random] { return "\"\"ab"[random() % 4]; });
    const std::string_view json(text.data(), text.size());
    const std::string_view key = round % 2 == 0 ? R"("ab")" : R"("aab)";
    ASSERT_EQ(findQuotedKey(json, key), json.find(key)) << json;
    found += hasQuotedKey(json, key) ? 1 : 0;
  }
  EXPECT_GT(found, 2000U);
}

} // namespace
} // namespace warmgate::router
