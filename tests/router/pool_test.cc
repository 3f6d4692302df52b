#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "router/pool/pool.h"

namespace warmgate::router {
namespace {

using testing::ElementsAre;

TEST(Pool, HasAMemberForEachAddressInTheRoutesOrder) {
  const Members members{{{5, {.name = "gpu@1"}}, {6, {.name = "gpu@2"}}},
                        {{2, {.name = "fixed"}}},
                        {{3, {.name = "none"}}}};
  const config::Route direct{.endpoints = {2, 0}};
  Pool first(direct);
  first.setMembers(members);
  EXPECT_THAT(first.members(), ElementsAre(3, 5, 6));

  const config::Route falling_back{.endpoints = {1}, .fallback = {{.endpoint = 0, .model = "c"}}};
  Pool second(falling_back);
  second.setMembers(members);
  EXPECT_THAT(second.all(), ElementsAre(2, 5, 6));
  EXPECT_FALSE(second.isMember(6));
  EXPECT_EQ(second.modelAt(6), "c");
  EXPECT_EQ(second.modelAt(2), "");
}

} // namespace
} // namespace warmgate::router
