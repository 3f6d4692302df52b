# Parses the standard and the test headers once, not once for each source file. It hides a missing
# #include, so the `lint` preset goes without.

function(warmgate_precompiled_headers name)
  set(source ${PROJECT_BINARY_DIR}/${name}.cc)
  file(CONFIGURE OUTPUT ${source} CONTENT "")
  add_library(${name} OBJECT ${source})
  target_precompile_headers(${name} PRIVATE
    <algorithm> <array> <atomic> <charconv> <chrono> <cmath> <deque> <filesystem> <functional>
    <list> <map> <memory> <mutex> <optional> <random> <set> <span> <string> <thread>
    <unordered_map> <variant> <vector> <tl/expected.hpp> ${ARGN})
endfunction()

function(warmgate_use_precompiled_headers folder)
  get_property(targets DIRECTORY ${folder} PROPERTY BUILDSYSTEM_TARGETS)
  foreach(target IN LISTS targets)
    get_target_property(type ${target} TYPE)
    if(target MATCHES "_test$")
      target_precompile_headers(${target} REUSE_FROM test_headers)
    elseif(type MATCHES "^(STATIC_LIBRARY|EXECUTABLE)$")
      target_precompile_headers(${target} REUSE_FROM standard_headers)
    endif()
  endforeach()
  get_property(folders DIRECTORY ${folder} PROPERTY SUBDIRECTORIES)
  foreach(inner IN LISTS folders)
    warmgate_use_precompiled_headers(${inner})
  endforeach()
endfunction()

warmgate_precompiled_headers(standard_headers)
if(WARMGATE_TESTS)
  warmgate_precompiled_headers(test_headers <gmock/gmock.h> <gtest/gtest.h>)
  target_compile_definitions(test_headers PRIVATE GTEST_HAS_PTHREAD=1)
endif()
warmgate_use_precompiled_headers(${PROJECT_SOURCE_DIR})
