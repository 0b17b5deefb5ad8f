# The benchmark's baselines need a few small programs.

add_executable(first-answer first_answer.c)
target_link_libraries(first-answer PRIVATE common)

add_executable(first-command first_command.c)
target_link_libraries(first-command PRIVATE common)

add_executable(first-bind first_command.c)
target_compile_definitions(first-bind PRIVATE RUNS_COMMAND=false)
target_link_libraries(first-bind PRIVATE common)

add_executable(plain-spawn plain_spawn.c)
target_link_libraries(plain-spawn PRIVATE warren_flags -static)

add_executable(raw-guest raw_guest.c)
target_link_libraries(raw-guest PRIVATE warren_flags -static)

add_executable(fake-workers fake_workers.c)
target_link_libraries(fake-workers PRIVATE common_bus)

set_target_properties(fake-workers first-answer first-bind first-command plain-spawn raw-guest
  PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/bench)
