warren_program(warren-worker worker
  SOURCES boots/*.c builds/*.c confine/*.c network/*.c node/*.c pools/*.c runner/*.c sandboxes/*.c
    snapshots/*.c store/*.c templates/*.c vm/*.c vmm/*.c vmm/*/*.c
  LIBRARIES common common_blob common_bus common_metrics common_outbound lib::jansson lib::zstd)

# These two become part of a VMM's process, where a sanitizer's runtime cannot go.
add_executable(warren-launcher launcher/main.c launcher/files.c launcher/jail.c launcher/system_calls.c
  launcher/jailer.c netns/join.c)
target_link_libraries(warren-launcher PRIVATE warren_flags lib::seccomp)
target_include_directories(warren-launcher PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
add_library(warren-preload MODULE launcher/preload.c)
target_link_libraries(warren-preload PRIVATE warren_flags)
set_target_properties(warren-launcher warren-preload PROPERTIES
  PREFIX ""
  RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/lib/warren
  LIBRARY_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/lib/warren)
add_dependencies(warren-worker warren-launcher warren-preload)

# Each VM's start waits for this one, so it loads no library that it does not need.
add_executable(warren-netns netns/main.c netns/join.c netns/rules.c netns/tap.c)
target_link_libraries(warren-netns PRIVATE warren_flags lib::nftables)
set_target_properties(warren-netns PROPERTIES
  RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/lib/warren)
add_dependencies(warren-worker warren-netns)
