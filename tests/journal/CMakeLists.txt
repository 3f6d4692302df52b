warmgate_test(journal warmgate_journal *_test.cc faulty_disk.cc)
target_link_libraries(journal_test PRIVATE fmt::fmt OpenSSL::Crypto)
target_link_options(journal_test PRIVATE LINKER:--wrap=pwrite,--wrap=fsync,--wrap=ftruncate)
target_compile_definitions(journal_test PRIVATE DOCS_DIR="${PROJECT_SOURCE_DIR}/docs")

# The end-to-end tests preload this into the gateway.
add_library(machine_faults MODULE machine_faults.cc)
target_compile_options(machine_faults PRIVATE -fno-sanitize=all)
target_link_options(machine_faults PRIVATE -fno-sanitize=all)
set_target_properties(machine_faults PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
