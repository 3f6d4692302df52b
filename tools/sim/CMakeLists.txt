# It never links the router, so that it stays an independent check of it.
add_library(warmgate_sim STATIC
  access.cc
  anthropic_cache.cc
  anthropic_prompt.cc
  anthropic_reply.cc
  anthropic_request.cc
  api_error.cc
  block_cache.cc
  embeddings.cc
  engine.cc
  engine_metrics.cc
  event_publisher.cc
  fault_picker.cc
  fields.cc
  generation.cc
  handler.cc
  handler_handoff.cc
  leg.cc
  metrics.cc
  models.cc
  object_writer.cc
  openai_cache.cc
  openai_prompt.cc
  openai_reply.cc
  openai_request.cc
  options.cc
  prompt.cc
  provider_cache.cc
  request.cc
  response_store.cc
  responses_reply.cc
  responses_request.cc
  scheduler.cc
  simulator.cc
  tokens.cc
  transfer.cc)
target_link_libraries(warmgate_sim PUBLIC warmgate_json warmgate_transport 
                      PRIVATE msgpack PkgConfig::xxhash)
