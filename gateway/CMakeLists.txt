# The transport stands alone, so that the simulated engine can use it without the router.
add_library(warmgate_transport STATIC
  net/connection.cc
  net/event_loop.cc
  net/listener.cc
  net/send_queue.cc
  net/socket.cc
  http/exchange.cc
  http/fetch.cc
  http/headers.cc
  http/http1_client_connection.cc
  http/http1_parser.cc
  http/http1_server_connection.cc
  http/pool.cc
  http/server.cc
  http/sse_reader.cc)
target_link_libraries(warmgate_transport PUBLIC warmgate_config PkgConfig::libevent Threads::Threads
                      PRIVATE Boost::headers)
