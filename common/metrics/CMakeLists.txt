warren_library(common_metrics SOURCES *.c LIBRARIES common_http)
warren_unit_tests(metrics common_metrics)
