cmake_minimum_required(VERSION 3.25)
project(warren VERSION 0.1.0 LANGUAGES C)

option(WARREN_SANITIZE "Build the host's programs with ASan and UBSan" OFF)
option(WARREN_FUZZ "Link the targets of tests/fuzz; needs clang and WARREN_SANITIZE" OFF)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE RelWithDebInfo)
endif()
set(CMAKE_C_FLAGS_RELWITHDEBINFO "-O2 -g") # without NDEBUG: assertions stay on
set(CMAKE_C_STANDARD 11)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/bin)

include(cmake/libraries.cmake)
include(cmake/components.cmake)
enable_testing()

foreach(folder common api-gateway broker workers workers/egress workers/guest cli deploy tests/bench tests/fuzz tests/system)
  if(EXISTS ${CMAKE_SOURCE_DIR}/${folder}/CMakeLists.txt)
    add_subdirectory(${folder})
  endif()
endforeach()
