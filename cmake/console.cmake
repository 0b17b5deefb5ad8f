# warren_embed_console(TARGET FOLDER): FOLDER's files and xterm.js, as the table `console_assets`.

find_path(XTERM_FOLDER lib/xterm.js PATHS /usr/share/nodejs/xterm NO_DEFAULT_PATH
  DOC "The npm package xterm 3.8 or 5.3, with xterm-addon-fit and -canvas beside the latter")
if(NOT XTERM_FOLDER)
  message(FATAL_ERROR "xterm.js is missing: install node-xterm, or run `make setup`")
endif()

function(warren_embed_console target folder)
  set(made ${CMAKE_CURRENT_BINARY_DIR}/console)
  set(script ${CMAKE_SOURCE_DIR}/cmake/wrap_xterm.py)
  add_custom_command(OUTPUT ${made}/vendor/xterm.js ${made}/vendor/xterm.css VERBATIM
    DEPENDS ${script} ${XTERM_FOLDER}/lib/xterm.js
    COMMAND ${PYTHON_WITH_YAML} ${script} ${XTERM_FOLDER} ${made}/vendor)

  file(GLOB_RECURSE paths CONFIGURE_DEPENDS RELATIVE ${folder}
    ${folder}/*.css ${folder}/*.html ${folder}/*.js ${folder}/*.svg)
  foreach(path ${paths} vendor/xterm.js vendor/xterm.css)
    string(MAKE_C_IDENTIFIER console_${path} symbol)
    if(path MATCHES "^vendor/")
      warren_embed(${target} ${symbol} ${made}/${path})
    else()
      warren_embed(${target} ${symbol} ${folder}/${path})
    endif()
    string(APPEND declarations "extern const char ${symbol}[];\n")
    string(APPEND rows "    {.path = \"${path}\", .text = ${symbol}},\n")
  endforeach()

  file(CONFIGURE OUTPUT ${made}/assets.c @ONLY CONTENT [[
#include "console/console.h"

@declarations@
struct console_asset console_assets[] = {
@rows@    {0},
};
]])
  target_sources(${target} PRIVATE ${made}/assets.c)
endfunction()
