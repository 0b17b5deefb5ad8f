# Programs that the system tests run.

add_executable(worker-probe worker_probe.c)
target_link_libraries(worker-probe PRIVATE common)
set_target_properties(worker-probe PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/system)
