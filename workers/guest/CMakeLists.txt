set(sources *.c */*.c)

# The agent runs as PID 1 under any root file system, so it is static.
warren_library(guest_parts SOURCES ${sources} LIBRARIES common_guest lib::archive_static)
target_include_directories(guest_parts PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
add_executable(warren-guest main.c)
target_link_libraries(warren-guest PRIVATE guest_parts)
# Dropping unused sections leaves out libarchive's other formats, and the libraries they need.
target_link_options(warren-guest PRIVATE -static-pie -Wl,--gc-sections)
# libuv refers to these NSS functions, which a static program cannot use and the agent never calls.
foreach(symbol getpwuid_r getgrgid_r)
  target_link_options(warren-guest PRIVATE -Wl,--wrap=${symbol},--defsym=__wrap_${symbol}=abort)
endforeach()

# The unit tests run on the host, where the same sources can have sanitizers.
warren_library(guest_parts_on_host SOURCES ${sources} LIBRARIES common lib::archive)
target_include_directories(guest_parts_on_host PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
warren_unit_tests(guest guest_parts_on_host)
