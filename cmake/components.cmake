# How a component is built. Its include path holds its own folder and links to common/ and
# schemas/, so it cannot include another component.

file(MAKE_DIRECTORY ${CMAKE_BINARY_DIR}/include)
foreach(folder common schemas)
  file(CREATE_LINK ${CMAKE_SOURCE_DIR}/${folder} ${CMAKE_BINARY_DIR}/include/${folder} SYMBOLIC)
endforeach()

# Flags for all of our C.
add_library(warren_flags INTERFACE)
target_include_directories(warren_flags INTERFACE ${CMAKE_BINARY_DIR}/include)
target_compile_definitions(warren_flags INTERFACE _GNU_SOURCE WARREN_VERSION="${PROJECT_VERSION}")
target_compile_options(warren_flags INTERFACE
  -Wall -Wextra -Werror -Wshadow -Wformat=2 -Wstrict-prototypes -Wmissing-prototypes -Wvla
  -Wno-unused-parameter # callbacks have fixed signatures
  -fstack-protector-strong -fstack-clash-protection -fcf-protection=full
  -fmacro-prefix-map=${CMAKE_SOURCE_DIR}/=) # assertions name no path of the checkout
target_link_options(warren_flags INTERFACE
  -Wl,-z,relro,-z,now,-z,noexecstack,-z,separate-code,--as-needed)
# A release makes undefined behaviour as harmless as it can. Sanitizers are there to show it.
if(WARREN_SANITIZE)
  target_compile_options(warren_flags INTERFACE -ftrivial-auto-var-init=pattern)
else()
  target_compile_options(warren_flags INTERFACE -U_FORTIFY_SOURCE -D_FORTIFY_SOURCE=3
    -ftrivial-auto-var-init=zero -fno-delete-null-pointer-checks -fno-strict-overflow
    -fno-strict-aliasing)
endif()

# Position-independent executables. A shared object's own -fPIC comes later, and wins.
string(APPEND CMAKE_C_FLAGS " -fPIE")
string(APPEND CMAKE_EXE_LINKER_FLAGS " -pie")

# Flags for what runs on the host. The guest's static agent cannot take sanitizers.
add_library(warren_host_flags INTERFACE)
target_link_libraries(warren_host_flags INTERFACE warren_flags)
if(WARREN_SANITIZE)
  set(sanitizers -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer)
  target_compile_options(warren_host_flags INTERFACE ${sanitizers} -O1)
  target_link_options(warren_host_flags INTERFACE ${sanitizers})
endif()
if(WARREN_FUZZ)
  target_compile_options(warren_host_flags INTERFACE -fsanitize=fuzzer-no-link -gline-tables-only)
  # gcc's warnings are the ones that count. clang's object to partial initialisers, and to
  # variables that exist for their cleanup.
  target_compile_options(warren_flags INTERFACE
    -Wno-error -Wno-missing-field-initializers -Wno-unused-variable)
endif()

# warren_library(NAME SOURCES glob... LIBRARIES target...): every match but main.c.
function(warren_library name)
  cmake_parse_arguments(ARG "" "" "SOURCES;LIBRARIES" ${ARGN})
  file(GLOB sources CONFIGURE_DEPENDS ${ARG_SOURCES})
  list(FILTER sources EXCLUDE REGEX "/main\\.c$")
  add_library(${name} STATIC ${sources})
  target_link_libraries(${name} PUBLIC ${ARG_LIBRARIES})
endfunction()

# warren_unit_tests(FOLDER LIBRARY): a cmocka program for each tests/unit/FOLDER/*_test.c.
function(warren_unit_tests folder library)
  file(GLOB sources CONFIGURE_DEPENDS ${CMAKE_SOURCE_DIR}/tests/unit/${folder}/*_test.c)
  foreach(source ${sources})
    get_filename_component(name ${source} NAME_WE)
    add_executable(${folder}_${name} ${source})
    target_include_directories(${folder}_${name} PRIVATE ${CMAKE_SOURCE_DIR}/tests/unit)
    target_link_libraries(${folder}_${name} PRIVATE ${library} lib::cmocka)
    set_target_properties(${folder}_${name} PROPERTIES
      RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/unit)
    add_test(NAME ${folder}_${name} COMMAND ${folder}_${name})
  endforeach()
endfunction()

# warren_program(EXECUTABLE UNIT_FOLDER SOURCES glob... LIBRARIES target...): the current folder's
# main.c over a library of the rest, which the unit tests in tests/unit/UNIT_FOLDER link too.
function(warren_program executable unit_folder)
  warren_library(${unit_folder}_parts ${ARGN})
  target_include_directories(${unit_folder}_parts PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
  add_executable(${executable} main.c)
  target_link_libraries(${executable} PRIVATE ${unit_folder}_parts)
  warren_unit_tests(${unit_folder} ${unit_folder}_parts)
endfunction()

# warren_embed(TARGET SYMBOL FILE): FILE's bytes and a NUL, as `const char SYMBOL[]`.
function(warren_embed target symbol file)
  get_filename_component(path ${file} ABSOLUTE)
  set(source ${CMAKE_CURRENT_BINARY_DIR}/embedded/${symbol}.c)
  file(CONFIGURE OUTPUT ${source} @ONLY CONTENT [[
__asm__(".section .rodata\n.global @symbol@\n@symbol@:\n.incbin \"@path@\"\n.byte 0\n.previous");
]])
  set_source_files_properties(${source} PROPERTIES OBJECT_DEPENDS ${path})
  target_sources(${target} PRIVATE ${source})
endfunction()
