warmgate_test(transport warmgate_transport
  exchange_test.cc
  http1_parser_test.cc
  server_test.cc
  sse_and_headers_test.cc)
