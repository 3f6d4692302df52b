add_library(warmgate_journal STATIC codes.cc text.cc)
target_link_libraries(warmgate_journal
  PUBLIC warmgate_config
  PRIVATE fmt::fmt OpenSSL::Crypto rapidjson Threads::Threads)
