add_library(warmgate_journal STATIC)
warmgate_sources(warmgate_journal *.cc)
target_link_libraries(warmgate_journal
  PUBLIC warmgate_config
  PRIVATE fmt::fmt OpenSSL::Crypto PkgConfig::sqlite PkgConfig::xxhash PkgConfig::zstd Threads::Threads)
