# Only WARREN_FUZZ links the targets. Any other build compiles them, so that none falls behind the
# code that it calls.

add_library(fuzz_support STATIC fuzz.c http_peer.c http_service.c)
target_include_directories(fuzz_support PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(fuzz_support PUBLIC common_http)
# Not in the archive, where the linker would miss the hooks that libFuzzer refers to weakly.
add_library(fuzz_entry OBJECT entry.c)
target_link_libraries(fuzz_entry PRIVATE fuzz_support)
add_custom_target(fuzzers)

# warren_fuzzers(NAME... [LIBRARIES target...]): a program for each targets/NAME.c.
function(warren_fuzzers)
  cmake_parse_arguments(ARG "" "" "LIBRARIES" ${ARGN})
  foreach(name ${ARG_UNPARSED_ARGUMENTS})
    if(WARREN_FUZZ)
      add_executable(fuzz_${name} targets/${name}.c)
      target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
      set_target_properties(fuzz_${name} PROPERTIES
        OUTPUT_NAME ${name} RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/fuzzers)
    else()
      add_library(fuzz_${name} OBJECT targets/${name}.c)
    endif()
    target_link_libraries(fuzz_${name} PRIVATE fuzz_entry fuzz_support ${ARG_LIBRARIES})
    add_dependencies(fuzzers fuzz_${name})
  endforeach()
endfunction()

warren_fuzzers(frames mux messages settings
  http1_reader http1_server http2_server http_upstream websocket multipart)
warren_fuzzers(dns client_hello inspection masking proxy_replies wide_range LIBRARIES egress_parts)
warren_fuzzers(connect dockerfile policy urls LIBRARIES gateway_parts)
warren_fuzzers(images snapshot_archive snapshot_folder LIBRARIES worker_parts)
warren_fuzzers(cli_text LIBRARIES cli_parts)
warren_fuzzers(values LIBRARIES common_outbound lib::jansson)
target_link_libraries(fuzz_dns PRIVATE resolv)
