warren_library(common_outbound SOURCES *.c LIBRARIES common lib::curl)
warren_unit_tests(outbound common_outbound)
