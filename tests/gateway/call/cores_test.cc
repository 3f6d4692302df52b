#include <fstream>

#include <gtest/gtest.h>

#include "gateway/server/cores.h"
#include "tests/journal/journal_fixture.h"

namespace warmgate::gateway {
namespace {

class CoresTest : public journal::JournalFixture {
protected:
  void put(const std::string& path, std::string_view text) {
    std::filesystem::create_directories((dir_ / path).parent_path());
    std::ofstream(dir_ / path) << text << '\n';
  }
};

TEST_F(CoresTest, TheTightestQuotaOnTheWayToItsCgroupCountsRoundedUp) {
  EXPECT_EQ(coresOfQuota(dir_), std::nullopt);
  put("proc/self/cgroup", "0::/pods/gateway");
  put("sys/fs/cgroup/pods/gateway/cpu.max", "max 100000");
  put("sys/fs/cgroup/pods/other/cpu.max", "100000 100000");
  EXPECT_EQ(coresOfQuota(dir_), std::nullopt);
  put("sys/fs/cgroup/pods/cpu.max", "250000 100000");
  EXPECT_EQ(coresOfQuota(dir_), 3U);
  put("sys/fs/cgroup/pods/gateway/cpu.max", "800000 100000");
  EXPECT_EQ(coresOfQuota(dir_), 3U);
  put("sys/fs/cgroup/pods/gateway/cpu.max", "10000 100000");
  EXPECT_EQ(coresOfQuota(dir_), 1U);
}

TEST_F(CoresTest, AContainerOnCgroupV1SeesItsQuotaAtTheTop) {
  put("proc/self/cgroup", "5:cpuset:/docker/a\n4:cpuacct,cpu:/docker/a");
  put("sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000");
  put("sys/fs/cgroup/cpu/cpu.cfs_quota_us", "-1");
  EXPECT_EQ(coresOfQuota(dir_), std::nullopt);
  put("sys/fs/cgroup/cpu/cpu.cfs_quota_us", "200000");
  EXPECT_EQ(coresOfQuota(dir_), 2U);
}

} // namespace
} // namespace warmgate::gateway
