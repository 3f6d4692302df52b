add_library(warmgate_router STATIC
  api/api.cc
  api/hash.cc
  api/json_reader.cc
  api/json_text.cc
  api/json_walker.cc
  api/prompt.cc
  api/prompt_reader.cc
  api/reply.cc
  api/rewrite.cc
  api/scan.cc
  engines/generic.cc
  engines/llama_cpp.cc
  engines/slot_copier.cc
  engines/slots.cc
  endpoint.cc
  endpoint_state.cc
  failover.cc
  fleet.cc
  gate.cc
  gate_warmers.cc
  health.cc
  load.cc
  placement.cc
  prefix_index.cc
  rates.cc
  request.cc
  router.cc
  throttle.cc
  waiting_room.cc)
target_link_libraries(warmgate_router PUBLIC warmgate_journal
                      PRIVATE PkgConfig::xxhash rapidjson simdjson::simdjson)
