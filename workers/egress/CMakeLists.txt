warren_program(warren-egress egress
  SOURCES *.c http/*.c
  LIBRARIES common common_http common_metrics common_policy lib::cares lib::seccomp)
