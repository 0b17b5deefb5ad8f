# warren_embed_yaml(TARGET SYMBOL FILE): as warren_embed, but the YAML file is converted to JSON.

function(warren_check_python result python)
  execute_process(COMMAND ${python} -c "import yaml" RESULT_VARIABLE status ERROR_QUIET)
  if(NOT status EQUAL 0)
    set(${result} FALSE PARENT_SCOPE)
  endif()
endfunction()

find_program(PYTHON_WITH_YAML python3 HINTS /usr/bin VALIDATOR warren_check_python)
if(NOT PYTHON_WITH_YAML)
  message(FATAL_ERROR "PyYAML is missing: install python3-yaml, or run `make setup`")
endif()

function(warren_embed_yaml target symbol file)
  set(json ${CMAKE_CURRENT_BINARY_DIR}/${symbol}.json)
  set(convert "json.dump(yaml.safe_load(sys.stdin.buffer), sys.stdout)")
  add_custom_command(OUTPUT ${json} DEPENDS ${file} VERBATIM
    COMMAND ${PYTHON_WITH_YAML} -c "import json, sys, yaml; ${convert}" < ${file} > ${json})
  warren_embed(${target} ${symbol} ${json})
endfunction()
