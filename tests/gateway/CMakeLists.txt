add_subdirectory(transport)

warmgate_test(call warmgate_gateway call_test.cc cluster_test.cc keys_test.cc savings_test.cc)
