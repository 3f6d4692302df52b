# The transport stands alone, so that the simulated engine can use it without the router.
add_library(warmgate_transport STATIC
  net/address_book.cc
  net/connection.cc
  net/dns_lookup.cc
  net/event_loop.cc
  net/listener.cc
  net/send_queue.cc
  net/socket.cc
  net/tls_context.cc
  net/tls_session.cc
  net/zmq_socket.cc
  http/dialer.cc
  http/exchange.cc
  http/fetch.cc
  http/greeter.cc
  http/headers.cc
  http/http1_client_connection.cc
  http/http1_parser.cc
  http/http1_server_connection.cc
  http/http2_client_connection.cc
  http/http2_server_connection.cc
  http/http2_server_stream.cc
  http/http2_session.cc
  http/pool.cc
  http/retry_after.cc
  http/server.cc
  http/sse_reader.cc)
target_link_libraries(warmgate_transport
  PUBLIC warmgate_config PkgConfig::libevent Threads::Threads
  PRIVATE Boost::headers OpenSSL::SSL PkgConfig::cares PkgConfig::nghttp2 PkgConfig::zmq)

add_library(warmgate_gateway STATIC
  accounting/expenses.cc
  accounting/savings.cc
  admin/access.cc
  admin/admin_handler.cc
  admin/console.cc
  admin/history.cc
  admin/journal_clerk.cc
  admin/load_json.cc
  admin/metrics.cc
  admin/model_catalog.cc
  admin/pages.cc
  admin/snapshot.cc
  call/attempt.cc
  call/buffer_budget.cc
  call/call.cc
  call/call_ending.cc
  call/call_legs.cc
  call/call_record.cc
  call/call_owners.cc
  call/cors.cc
  call/forwarding.cc
  call/inbound.cc
  call/intake.cc
  call/kept_request.cc
  call/routing.cc
  call/withheld_end.cc
  cluster/channel.cc
  cluster/cluster.cc
  cluster/message.cc
  cluster/owner_directory.cc
  cluster/redis_connection.cc
  cluster/seal.cc
  engines/discovery.cc
  engines/kv_listener.cc
  engines/llama_props.cc
  engines/model_list.cc
  engines/prewarm_job.cc
  engines/prober.cc
  engines/roster.cc
  engines/slot_copy_job.cc
  entrance.cc
  gateway.cc
  key_ring.cc
  owners/owner_store.cc
  owners/owners.cc
  reloader.cc
  services.cc
  setup.cc
  shared_router.cc
  sync_wait.cc
  tracing/call_trace.cc
  tracing/exporter.cc
  tracing/otlp.cc
  tracing/trace_context.cc
  upstream.cc
  worker.cc)
target_link_libraries(warmgate_gateway PUBLIC warmgate_router warmgate_transport
                      PRIVATE warmgate_version OpenSSL::Crypto PkgConfig::hiredis PkgConfig::sqlite
                              protozero rapidjson spdlog::spdlog)

file(GLOB console_files CONFIGURE_DEPENDS admin/console/*.html admin/console/*.css
     admin/console/*.js admin/console/*.svg)
warmgate_embed(warmgate_gateway consoleFiles ${console_files} ${DYGRAPHS_SCRIPT})
