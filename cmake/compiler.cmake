set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

include_directories(${PROJECT_SOURCE_DIR})

# Designated initializers leave fields at their defaults on purpose.
add_compile_options(-Wall -Wextra -Wshadow -Wconversion -Wnon-virtual-dtor -Woverloaded-virtual
                    -Wno-sign-conversion -Wno-missing-field-initializers)
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 13)
  # They misfire in std::string (GCC bug 105329).
  add_compile_options($<$<CONFIG:Release>:-Wno-restrict>)
  add_link_options($<$<CONFIG:Release>:-Wno-stringop-overflow>)
endif()
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU)
  # In a unity build GCC takes each source file for a header.
  add_compile_options(-Wno-subobject-linkage)
endif()

# A call's path crosses dozens of small files. No flag names a CPU: vectors are chosen at run time.
include(CheckIPOSupported)
check_ipo_supported(RESULT CMAKE_INTERPROCEDURAL_OPTIMIZATION_RELEASE OUTPUT why_no_lto)
add_compile_options($<$<CONFIG:Release>:-fno-plt>)

# Every target gets these, since the libraries share inline functions with those that are not hot.
if(WARMGATE_PROFILE STREQUAL generate)
  add_compile_options(-fprofile-generate)
  add_link_options(-fprofile-generate)
  set(CMAKE_INTERPROCEDURAL_OPTIMIZATION_RELEASE OFF) # It would only slow this build.
elseif(WARMGATE_PROFILE STREQUAL use)
  # Threads race on the counts. What the training never ran is optimized as usual.
  add_compile_options(-fprofile-use -fprofile-correction -fprofile-partial-training
                      -Wno-missing-profile)
elseif(WARMGATE_PROFILE)
  message(FATAL_ERROR "WARMGATE_PROFILE must be generate or use")
endif()

if(WARMGATE_SANITIZE)
  add_compile_options(-fsanitize=${WARMGATE_SANITIZE} -fno-sanitize-recover=all
                      -fno-omit-frame-pointer)
  # This check opens a pipe, so it fails falsely in the test that runs out of descriptors.
  add_compile_options(-fno-sanitize=vptr)
  if(CMAKE_CXX_COMPILER_ID STREQUAL GNU)
    # These save a third of the compile time. ASan reports a null pointer's use by itself, and the
    # fuzzers' build checks alignment.
    add_compile_options(-fno-sanitize=null,alignment --param=asan-instrumentation-with-call-threshold=0)
  endif()
  add_link_options(-fsanitize=${WARMGATE_SANITIZE})
  add_compile_definitions(_GLIBCXX_ASSERTIONS)
endif()
if(WARMGATE_FUZZ)
  add_compile_options(-fsanitize=fuzzer-no-link
                      -fsanitize-ignorelist=${PROJECT_SOURCE_DIR}/tests/fuzz/ignored.txt)
endif()
