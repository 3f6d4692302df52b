# The transport stands alone, so that the simulated engine can use it without the router.
add_library(warmgate_transport STATIC)
warmgate_sources(warmgate_transport net/*.cc http/*.cc)
target_link_libraries(warmgate_transport
  PUBLIC warmgate_config PkgConfig::libevent Threads::Threads
  PRIVATE Boost::headers OpenSSL::SSL PkgConfig::cares PkgConfig::nghttp2 PkgConfig::zmq)

add_library(warmgate_gateway STATIC)
warmgate_sources(warmgate_gateway accounting/*.cc admin/*.cc call/*.cc cluster/*.cc discovery/*.cc
                 host/*.cc request/*.cc restart/*.cc runtime/*.cc server/*.cc tenant/*.cc tracing/*.cc
                 upstream/*.cc)
target_link_libraries(warmgate_gateway PUBLIC warmgate_router warmgate_transport
                      PRIVATE warmgate_version OpenSSL::Crypto PkgConfig::cjose PkgConfig::hiredis
                              PkgConfig::sqlite PkgConfig::zlib PkgConfig::zstd msgpack protozero
                              spdlog::spdlog)

file(GLOB console_files CONFIGURE_DEPENDS admin/console/*.html admin/console/*.css
     admin/console/*.js admin/console/*.svg)
warmgate_embed(warmgate_gateway consoleFiles ${console_files} ${DYGRAPHS_SCRIPT})
