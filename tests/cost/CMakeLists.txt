warmgate_test(cost warmgate_gateway allocations.cc relay_test.cc scaling_test.cc)
