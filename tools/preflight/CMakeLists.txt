# It links the gateway, so that it connects and pre-warms just as `serve` would.
add_library(warmgate_preflight STATIC)
warmgate_sources(warmgate_preflight *.cc)
target_link_libraries(warmgate_preflight PUBLIC warmgate_gateway warmgate_trial
                      PRIVATE warmgate_version)
