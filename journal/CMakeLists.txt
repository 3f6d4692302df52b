add_library(warmgate_journal STATIC
  audit/export_csv.cc
  audit/export_sqlite.cc
  audit/id_search.cc
  audit/identities.cc
  audit/ledger.cc
  audit/lookup.cc
  audit/period.cc
  audit/price_list.cc
  audit/report.cc
  audit/report_output.cc
  audit/rows.cc
  audit/savings.cc
  audit/story.cc
  audit/tables.cc
  audit/tail.cc
  audit/tally.cc
  audit/verification.cc
  audit/verify.cc
  audit/wording.cc
  chain.cc
  codes.cc
  compression.cc
  draft.cc
  drop_note.cc
  encode.cc
  file.cc
  id_filter.cc
  layout.cc
  line_reader.cc
  parsed_record.cc
  reader.cc
  text.cc
  wall_time.cc
  writing/appender.cc
  writing/archiver.cc
  writing/folder.cc
  writing/queue.cc
  writing/recovery.cc
  writing/scribe.cc
  writing/syncer.cc
  writing/unfinished.cc
  writing/unsynced.cc
  writing/writer.cc)
target_link_libraries(warmgate_journal
  PUBLIC warmgate_config
  PRIVATE fmt::fmt OpenSSL::Crypto PkgConfig::sqlite PkgConfig::xxhash PkgConfig::zstd rapidjson
          simdjson::simdjson Threads::Threads)
