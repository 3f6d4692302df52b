add_library(warmgate_config STATIC
  address.cc
  config.cc
  load.cc
  proxy.cc
  report.cc
  schema.cc
  schema_endpoints.cc
  setting.cc
  source.cc
  text.cc
  units.cc
  unsupported.cc
  values.cc
  warnings.cc
  yaml_tree.cc
)
target_link_libraries(warmgate_config
  PUBLIC tl::expected fmt::fmt
  PRIVATE OpenSSL::Crypto PkgConfig::yaml
)
