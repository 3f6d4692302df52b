warmgate_test(call warmgate_gateway call/*.cc)
warmgate_test(transport warmgate_transport transport/*.cc)
