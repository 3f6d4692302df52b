warmgate_test(router warmgate_router *.cc)
target_link_libraries(router_test PRIVATE rapidjson warmgate_sim warmgate_trial)
