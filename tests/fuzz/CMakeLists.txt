# With WARMGATE_FUZZ each target is a libFuzzer program. Otherwise it is a test that replays its
# inputs: the seeds, and each that once found a fault.
function(warmgate_fuzzer name)
  add_executable(${name}_fuzzer ${name}_fuzzer.cc)
  target_link_libraries(${name}_fuzzer PRIVATE ${ARGN})
  if(WARMGATE_FUZZ)
    target_sources(${name}_fuzzer PRIVATE entry.cc)
    target_link_options(${name}_fuzzer PRIVATE -fsanitize=fuzzer)
  else()
    target_sources(${name}_fuzzer PRIVATE replay.cc)
    add_test(NAME Fuzz.${name} COMMAND ${name}_fuzzer ${CMAKE_CURRENT_SOURCE_DIR}/inputs/${name})
    set_tests_properties(Fuzz.${name} PROPERTIES LABELS fuzz TIMEOUT 120)
  endif()
endfunction()

warmgate_fuzzer(body warmgate_router)
warmgate_fuzzer(config warmgate_config)
warmgate_fuzzer(http1 warmgate_transport)
warmgate_fuzzer(sse warmgate_router warmgate_transport)
