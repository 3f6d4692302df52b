# warmgate_embed(TARGET FUNCTION FILE...) defines std::span<const EmbeddedFile> warmgate::FUNCTION().
function(warmgate_embed target function)
  set(source ${CMAKE_CURRENT_BINARY_DIR}/${function}.cc)
  set(script ${PROJECT_SOURCE_DIR}/cmake/write_embedded.cmake)
  add_custom_command(OUTPUT ${source} DEPENDS ${ARGN} ${script} VERBATIM
    WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}
    COMMAND ${CMAKE_COMMAND} -DFUNCTION=${function} "-DFILES=${ARGN}" -DOUT=${source} -P ${script})
  target_sources(${target} PRIVATE ${source})
endfunction()
