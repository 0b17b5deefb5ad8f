warren_program(warren-gateway gateway SOURCES *.c */*.c LIBRARIES common common_blob common_bus common_metrics common_policy common_http lib::jansson)

# Each FOLDER/NAME.lua becomes `const char NAME_lua[]`.
file(GLOB scripts CONFIGURE_DEPENDS */*.lua)
foreach(script ${scripts})
  get_filename_component(name ${script} NAME_WE)
  warren_embed(gateway_parts ${name}_lua ${script})
endforeach()

include(${CMAKE_SOURCE_DIR}/cmake/embed_yaml.cmake)
warren_embed_yaml(gateway_parts openapi_json ${CMAKE_SOURCE_DIR}/schemas/openapi.yaml)
warren_embed_yaml(gateway_parts mcp_tools_json ${CMAKE_CURRENT_SOURCE_DIR}/mcp/tools.yaml)

include(${CMAKE_SOURCE_DIR}/cmake/console.cmake)
warren_embed_console(gateway_parts ${CMAKE_CURRENT_SOURCE_DIR}/console/assets)
