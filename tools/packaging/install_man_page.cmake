# The program writes its own page. It goes straight to its place, since root may be installing
# from another user's build folder.
cmake_path(APPEND CMAKE_INSTALL_PREFIX "${MANDIR}" man1 OUTPUT_VARIABLE folder)
file(INSTALL DESTINATION "${folder}" TYPE DIRECTORY FILES "")
set(page "$ENV{DESTDIR}${folder}/warmgate.1.gz")
message(STATUS "Installing: ${page}")
execute_process(COMMAND "${PROGRAM}" man COMMAND gzip -9n OUTPUT_FILE "${page}"
                COMMAND_ERROR_IS_FATAL ANY)
file(CHMOD "${page}" PERMISSIONS OWNER_READ OWNER_WRITE GROUP_READ WORLD_READ)
list(APPEND CMAKE_INSTALL_MANIFEST_FILES "${folder}/warmgate.1.gz")
