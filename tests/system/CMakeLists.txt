# Programs that the system tests run.

add_executable(worker-probe worker_probe.c)
target_link_libraries(worker-probe PRIVATE common_bus)
set_target_properties(worker-probe PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/system)

add_executable(firecracker-probe firecracker_probe.c)
target_link_libraries(firecracker-probe PRIVATE worker_parts)
# Beside the worker's folder, since it finds the launcher as the worker does.
set_target_properties(firecracker-probe PROPERTIES
  RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/system)

# It runs in guests, so it is built as the agent is.
add_executable(rogue-guest rogue_guest.c)
target_link_libraries(rogue-guest PRIVATE common_guest)
target_link_options(rogue-guest PRIVATE -no-pie -static -s -Wl,--gc-sections)
set_target_properties(rogue-guest PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/system)

# It is loaded before a sanitizer's runtime, and so cannot use one.
add_library(failing-calls MODULE failing_calls.c)
target_link_libraries(failing-calls PRIVATE warren_flags)
set_target_properties(failing-calls PROPERTIES
  PREFIX ""
  LIBRARY_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/system)
