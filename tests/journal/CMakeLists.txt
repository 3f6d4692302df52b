warmgate_test(journal warmgate_journal format_test.cc reading_test.cc writer_test.cc)
target_link_libraries(journal_test PRIVATE OpenSSL::Crypto)
target_compile_definitions(journal_test PRIVATE DOCS_DIR="${PROJECT_SOURCE_DIR}/docs")
