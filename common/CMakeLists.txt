# core/, stream/ and the schemas also go into the guest, so they use only libuv and msgpack-c.
set(portable core/*.c stream/*.c ${CMAKE_SOURCE_DIR}/schemas/*.c)
warren_library(common_guest SOURCES ${portable}
  LIBRARIES warren_flags lib::uv_static lib::msgpack_static)

warren_library(common SOURCES ${portable} host/*.c redis/*.c http/url.c
  LIBRARIES warren_host_flags lib::uv lib::msgpack lib::hiredis lib::crypto)
# Apart, since it defines sendmsg, for which the linker would put NNG into every program.
warren_library(common_bus SOURCES bus/*.c LIBRARIES common lib::nng)
warren_unit_tests(common common_bus)

if(EXISTS ${CMAKE_CURRENT_SOURCE_DIR}/http/CMakeLists.txt)
  add_subdirectory(http)
endif()
add_subdirectory(metrics)
add_subdirectory(outbound)
add_subdirectory(policy)
add_subdirectory(blob)
