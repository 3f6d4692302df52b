warmgate_test(cost warmgate_gateway *.cc)
