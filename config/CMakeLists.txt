add_library(warmgate_config STATIC
  address.cc
  config.cc
  credential_scope.cc
  digest.cc
  discovery.cc
  load.cc
  providers.cc
  proxy.cc
  redis_url.cc
  report.cc
  roles.cc
  schema.cc
  schema_cluster.cc
  schema_endpoints.cc
  schema_tracing.cc
  setting.cc
  source.cc
  text.cc
  units.cc
  values.cc
  warnings.cc
  yaml_tree.cc
)
target_link_libraries(warmgate_config
  PUBLIC tl::expected fmt::fmt
  PRIVATE OpenSSL::Crypto PkgConfig::yaml
)

set(version_source ${CMAKE_CURRENT_BINARY_DIR}/version.cc)
add_custom_target(write_version BYPRODUCTS ${version_source} VERBATIM
  COMMAND ${CMAKE_COMMAND} -DSOURCE=${PROJECT_SOURCE_DIR} -DVERSION=${PROJECT_VERSION}
          -DOUT=${version_source} -P ${PROJECT_SOURCE_DIR}/cmake/write_version.cmake)
add_library(warmgate_version STATIC ${version_source})
add_dependencies(warmgate_version write_version)
