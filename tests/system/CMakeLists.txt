# Programs that the system tests run.

add_executable(worker-probe worker_probe.c)
target_link_libraries(worker-probe PRIVATE common)
set_target_properties(worker-probe PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/system)

add_executable(firecracker-probe firecracker_probe.c)
target_link_libraries(firecracker-probe PRIVATE worker_parts)
# Beside the worker's folder, since it finds the launcher as the worker does.
set_target_properties(firecracker-probe PROPERTIES
  RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/system)
