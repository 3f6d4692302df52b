cmake_minimum_required(VERSION 3.25)
project(warmgate VERSION 0.1.0 LANGUAGES CXX)

if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()
option(WARMGATE_TESTS "Build the tests" OFF)
option(WARMGATE_FUZZ "Build the fuzz targets with libFuzzer; it needs Clang" OFF)
option(WARMGATE_PRECOMPILE "Precompile the headers that most files use" ON)
set(WARMGATE_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined")

include(cmake/compiler.cmake)
include(cmake/embed.cmake)
include(cmake/libraries.cmake)

# Each folder may use only those before it.
add_subdirectory(config)
add_subdirectory(journal)
add_subdirectory(router)
add_subdirectory(gateway)
add_subdirectory(tools)

if(WARMGATE_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
if(WARMGATE_PRECOMPILE)
  include(cmake/precompile.cmake)
endif()
