warren_program(warren cli SOURCES *.c */*.c
  LIBRARIES common_http common_outbound lib::archive lib::crypto lib::curl lib::http_parser lib::jansson lib::wslay)
