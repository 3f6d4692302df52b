warmgate_test(router warmgate_router api_test.cc failover_test.cc gate_test.cc hosted_test.cc llama_cpp_test.cc
              prefix_index_test.cc property_test.cc)
target_link_libraries(router_test PRIVATE rapidjson)
