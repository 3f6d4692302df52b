warmgate_test(router warmgate_router
  api_test.cc
  cluster_test.cc
  failover_test.cc
  fleet_test.cc
  gate_test.cc
  hosted_test.cc
  hot_prefixes_test.cc
  kv_events_test.cc
  llama_cpp_test.cc
  paged_engine_test.cc
  placement_test.cc
  prefix_index_test.cc
  property_test.cc
  queue_test.cc
  roles_test.cc
  scan_memo_test.cc
  shortlist_test.cc
  warming_test.cc)
target_link_libraries(router_test PRIVATE rapidjson warmgate_sim warmgate_workloads)
