find_package(GTest REQUIRED)
find_package(rapidcheck REQUIRED)
include(GoogleTest)

# warmgate_test(NAME LIBRARY PATTERN...) builds NAME_test and labels its cases NAME.
function(warmgate_test name library)
  add_executable(${name}_test)
  warmgate_sources(${name}_test ${ARGN})
  target_link_libraries(${name}_test PRIVATE ${library} GTest::gmock GTest::gtest_main rapidcheck)
  gtest_discover_tests(${name}_test DISCOVERY_MODE PRE_TEST
                       PROPERTIES LABELS ${name} TIMEOUT 120 ENVIRONMENT "RC_PARAMS=seed=1")
endfunction()

add_subdirectory(config)
add_subdirectory(journal)
add_subdirectory(router)
add_subdirectory(gateway)
add_subdirectory(cost)
add_subdirectory(tools)
add_subdirectory(fuzz)
