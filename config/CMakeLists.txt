add_library(warmgate_config STATIC
  address.cc
  config.cc
  text.cc
  units.cc
)
target_link_libraries(warmgate_config PUBLIC tl::expected fmt::fmt)
