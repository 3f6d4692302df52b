add_library(warmgate_router STATIC)
warmgate_sources(warmgate_router *.cc)
target_link_libraries(warmgate_router PUBLIC warmgate_journal Boost::headers
                      PRIVATE PkgConfig::xxhash rapidjson simdjson::simdjson)
