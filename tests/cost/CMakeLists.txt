warmgate_test(cost warmgate_gateway *.cc)
# Its operator new must not be inlined into the tests.
set_source_files_properties(allocations.cc PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
