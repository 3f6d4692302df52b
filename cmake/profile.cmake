# Profile-guided optimization, of the libraries that a call passes through.
set(profiled warmgate_config warmgate_journal warmgate_router warmgate_transport warmgate_gateway)

if(WARMGATE_PROFILE STREQUAL generate)
  set(flags -fprofile-generate)
  target_link_options(warmgate PRIVATE -fprofile-generate)
elseif(WARMGATE_PROFILE STREQUAL use)
  # Threads race on the counts. What the training never ran is optimized as usual.
  set(flags -fprofile-use -fprofile-correction -fprofile-partial-training -Wno-missing-profile)
else()
  message(FATAL_ERROR "WARMGATE_PROFILE must be generate or use")
endif()
foreach(target IN LISTS profiled)
  target_compile_options(${target} PRIVATE ${flags})
endforeach()
