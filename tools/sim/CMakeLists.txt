# It never links the router, so that it stays an independent check of it.
add_library(warmgate_sim STATIC
  block_cache.cc
  engine.cc
  fault_picker.cc
  generation.cc
  handler.cc
  json.cc
  metrics.cc
  openai_reply.cc
  openai_request.cc
  options.cc
  scheduler.cc
  simulator.cc
  tokens.cc)
target_link_libraries(warmgate_sim PUBLIC warmgate_transport PRIVATE rapidjson PkgConfig::xxhash)
