add_library(warmgate_config STATIC)
warmgate_sources(warmgate_config *.cc)
target_link_libraries(warmgate_config
  PUBLIC tl::expected fmt::fmt
  PRIVATE OpenSSL::Crypto PkgConfig::yaml rapidjson simdjson::simdjson spdlog::spdlog
)

set(version_source ${CMAKE_CURRENT_BINARY_DIR}/version.cc)
add_custom_target(write_version BYPRODUCTS ${version_source} VERBATIM
  COMMAND ${CMAKE_COMMAND} -DSOURCE=${PROJECT_SOURCE_DIR} -DVERSION=${PROJECT_VERSION}
          -DOUT=${version_source} -P ${PROJECT_SOURCE_DIR}/cmake/write_version.cmake)
add_library(warmgate_version STATIC ${version_source})
add_dependencies(warmgate_version write_version)
