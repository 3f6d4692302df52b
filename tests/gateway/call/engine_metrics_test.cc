#include <gtest/gtest.h>

#include "gateway/upstream/engine_metrics.h"

namespace warmgate::gateway {
namespace {

using router::KvReport;

TEST(EngineMetrics, ReadsVllm) {
  const EngineMetrics metrics = EngineMetrics::parse(R"(# HELP vllm:kv_cache_usage_perc 1 is all.
vllm:kv_cache_usage_perc{engine="0",model_name="a} b"} 0.25
vllm:kv_cache_usage_perc{engine="1",model_name="a} b"} 0.75
vllm:num_requests_waiting{engine="0"} 2.0
vllm:num_requests_waiting{engine="1"} 1.0
vllm:num_requests_waiting_by_reason{engine="1"} 50.0
vllm:cache_config_info{engine="0",mamba_block_size="7",block_size="128",num_gpu_blocks="10"} 1.0
vllm:cache_config_info{engine="1",mamba_block_size="7",block_size="128",num_gpu_blocks="10"} 1.0
process_start_time_seconds 1.7e+09
)");
  const KvReport kv = metrics.kv.value();
  EXPECT_EQ(kv.usage, 0.25);
  EXPECT_EQ(kv.waiting, 3U);
  EXPECT_EQ(kv.tokens, 1280U);
  EXPECT_EQ(metrics.started_at, 1.7e9);
}

TEST(EngineMetrics, CountsEachSglangFigureOnce) {
  const KvReport kv = EngineMetrics::parse(R"(sglang:token_usage{tp_rank="0"} 0.5
sglang:max_total_num_tokens{tp_rank="0"} 1000
sglang:max_total_num_tokens{tp_rank="1"} 1000)")
                          .kv.value();
  EXPECT_EQ(kv.tokens, 1000U);
}

TEST(EngineMetrics, LearnsNothingFromNonsense) {
  for (const char* page :
       {"", "<html>", "sglang:token_usage", "sglang:token_usage{", "sglang:token_usage NaN",
        "sglang:token_usage -1", "sglang:token_usage 1e999"}) {
    const EngineMetrics metrics = EngineMetrics::parse(page);
    EXPECT_FALSE(metrics.kv || metrics.canShowRestarts()) << page;
  }
}

TEST(EngineMetrics, ARestartShowsInTheStartTimeOrElseInACounter) {
  const EngineMetrics started{.started_at = 5, .prompt_tokens = 100};
  EXPECT_TRUE((EngineMetrics{.started_at = 6, .prompt_tokens = 200}.showsRestartSince(started)));
  EXPECT_FALSE(started.showsRestartSince(started));
  EXPECT_TRUE(EngineMetrics{.prompt_tokens = 0}.showsRestartSince(started));
  EXPECT_FALSE(EngineMetrics().showsRestartSince(started));
}

} // namespace
} // namespace warmgate::gateway
