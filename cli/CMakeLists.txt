warren_program(warren cli SOURCES *.c */*.c
  LIBRARIES common lib::archive lib::curl lib::jansson lib::wslay)
