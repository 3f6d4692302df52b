add_library(warmgate_journal STATIC
  appender.cc
  chain.cc
  codes.cc
  encode.cc
  file.cc
  folder.cc
  lookup.cc
  parsed_record.cc
  queue.cc
  reader.cc
  story.cc
  syncer.cc
  text.cc
  verify.cc
  wording.cc
  writer.cc)
target_link_libraries(warmgate_journal
  PUBLIC warmgate_config
  PRIVATE fmt::fmt OpenSSL::Crypto rapidjson Threads::Threads)
