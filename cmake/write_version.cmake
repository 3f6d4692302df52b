# Run at each build. The file is touched only if its text changes.
execute_process(COMMAND git --git-dir=${SOURCE}/.git --work-tree=${SOURCE}
                        describe --always --dirty --abbrev=12 --exclude=*
                OUTPUT_VARIABLE REVISION OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
if(NOT REVISION)
  set(REVISION unknown)
endif()
configure_file(${SOURCE}/config/version.cc.in ${OUT} @ONLY)
