file(GLOB sources CONFIGURE_DEPENDS *.c)
list(FILTER sources EXCLUDE REGEX "/url\\.c$") # in `common`, since Redis has URLs too
warren_library(common_http SOURCES ${sources}
  LIBRARIES common lib::http_parser lib::nghttp2 lib::ssl lib::wslay lib::z)
warren_unit_tests(http common_http)

# What the system tests of this folder talk to.
add_executable(http_test_server ${CMAKE_SOURCE_DIR}/tests/unit/http/test_server.c)
target_link_libraries(http_test_server PRIVATE common_http)
set_target_properties(http_test_server PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/unit)
