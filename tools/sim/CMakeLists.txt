# It never links the router, so that it stays an independent check of it.
add_library(warmgate_sim STATIC)
warmgate_sources(warmgate_sim *.cc)
target_link_libraries(warmgate_sim PUBLIC warmgate_transport PRIVATE msgpack PkgConfig::xxhash)
