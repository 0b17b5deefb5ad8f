warren_program(warren cli SOURCES *.c */*.c
  LIBRARIES common_bus common_http common_outbound lib::archive lib::crypto lib::curl lib::http_parser lib::jansson lib::wslay)

add_executable(warren-service tools/service/main.c)
target_link_libraries(warren-service PRIVATE cli_parts)
set_target_properties(warren-service PROPERTIES
  RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/lib/warren)

file(GLOB describe_sources CONFIGURE_DEPENDS tools/describe/*.c)
add_executable(warren-describe ${describe_sources})
target_link_libraries(warren-describe PRIVATE cli_parts)
set_target_properties(warren-describe PROPERTIES
  RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
