include(GNUInstallDirs)

set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME program)
set(data ${CMAKE_INSTALL_DATADIR})
install(TARGETS warmgate)
install(CODE "set(PROGRAM \"$<TARGET_FILE:warmgate>\")
  set(MANDIR \"${CMAKE_INSTALL_MANDIR}\")
  include(\"${CMAKE_CURRENT_SOURCE_DIR}/install_man_page.cmake\")")
install(FILES completion/warmgate.bash RENAME warmgate DESTINATION ${data}/bash-completion/completions)
install(FILES completion/warmgate.zsh RENAME _warmgate DESTINATION ${data}/zsh/vendor-completions)
install(FILES completion/warmgate.fish DESTINATION ${data}/fish/vendor_completions.d)

# These keep their places, so that the manual's links hold.
set(doc ${CMAKE_INSTALL_DOCDIR})
set(top ${PROJECT_SOURCE_DIR})
install(FILES ${top}/README.md ${top}/CHANGELOG.md ${top}/Dockerfile DESTINATION ${doc})
install(DIRECTORY ${top}/docs DESTINATION ${doc})
install(DIRECTORY ${top}/config/examples DESTINATION ${doc}/config)
install(FILES ${top}/config/warmgate.schema.json DESTINATION ${doc}/config)
install(DIRECTORY kubernetes monitoring service DESTINATION ${doc}/tools/packaging)

# The licences of what is compiled into the program, where Debian has them.
foreach(package libboost-dev libcli11-dev libexpected-dev libjs-dygraphs libmsgpack-cxx-dev
                libprotozero-dev rapidjson-dev)
  install(FILES /usr/share/doc/${package}/copyright RENAME ${package} DESTINATION ${doc}/licenses
          OPTIONAL)
endforeach()

# Only the Debian package writes outside the prefix.
set(service COMPONENT service EXCLUDE_FROM_ALL)
install(FILES service/warmgate.service DESTINATION /lib/systemd/system ${service})
install(FILES service/warmgate.yaml DESTINATION /etc/warmgate ${service})
install(FILES service/environment DESTINATION /etc/warmgate PERMISSIONS OWNER_READ OWNER_WRITE
        ${service})

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "Warmgate's maintainers <maintainers@warmgate.invalid>" CACHE STRING
    "The package's Maintainer field")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "router and gateway for LLM calls")
set(CPACK_PACKAGE_DESCRIPTION "Warmgate places OpenAI and Anthropic calls on engines and providers. It holds a
burst that shares a long prompt behind one warm-up, so that the prefix is paid
for once, and journals every wait and ending.")
set(CPACK_PACKAGE_DIRECTORY ${PROJECT_BINARY_DIR})
set(CPACK_STRIP_FILES ON)
set(CPACK_INSTALL_DEFAULT_DIRECTORY_PERMISSIONS
    OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)
set(CPACK_COMPONENTS_ALL program service)
set(CPACK_COMPONENTS_GROUPING ALL_COMPONENTS_IN_ONE)
set(CPACK_DEB_COMPONENT_INSTALL ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_RELEASE 1)
set(CPACK_DEBIAN_PACKAGE_SECTION net)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_DEPENDS "adduser, ca-certificates")
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
set(CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA conffiles postinst postrm prerm)
list(TRANSFORM CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA PREPEND ${CMAKE_CURRENT_SOURCE_DIR}/debian/)
include(CPack)
