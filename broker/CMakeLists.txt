warren_program(warren-broker broker SOURCES *.c */*.c LIBRARIES common common_blob common_bus common_metrics common_policy lib::jansson)

file(GLOB scripts CONFIGURE_DEPENDS */*.lua)
foreach(script ${scripts})
  get_filename_component(name ${script} NAME_WE)
  warren_embed(broker_parts ${name}_script ${script})
endforeach()

file(GLOB model CONFIGURE_DEPENDS ${CMAKE_SOURCE_DIR}/tests/unit/broker/simulation/*.c)
target_sources(broker_simulation_test PRIVATE ${model})
