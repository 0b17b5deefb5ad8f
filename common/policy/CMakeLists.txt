warren_library(common_policy SOURCES *.c LIBRARIES common common_outbound)
warren_unit_tests(policy common_policy)
