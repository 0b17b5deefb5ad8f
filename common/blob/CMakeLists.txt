warren_library(common_blob SOURCES *.c LIBRARIES common_outbound)
warren_unit_tests(blob common_blob)
