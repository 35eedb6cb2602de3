cmake_minimum_required(VERSION 3.22)
project(Spillway VERSION 0.1.0 LANGUAGES C CXX)

set(SPILLWAY_CUDA AUTO CACHE STRING "Build the CUDA path: ON, OFF, or AUTO for wherever nvcc 12 or later is found")
option(SPILLWAY_TESTS "Build the tests if GoogleTest is found" ON)
option(SPILLWAY_WERROR "Treat warnings as errors" OFF)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/lib)

include(scripts/cmake/cuda.cmake)
include(scripts/cmake/dependencies.cmake)

# The two maths flags let loops with sqrt and conditions vectorise. Unlike -ffast-math, they change no result.
set(vector_flags -fno-math-errno -fno-trapping-math -fopenmp-simd)
set(host_flags -Wall -Wextra -Wshadow -fno-semantic-interposition ${vector_flags})
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_CXX_COMPILER_VERSION MATCHES "^12")
  list(APPEND host_flags -Wno-restrict)  # GCC 12 raises it falsely inside std::string.
endif()
if(SPILLWAY_WERROR)
  list(APPEND host_flags -Werror)
  add_compile_options("$<$<COMPILE_LANGUAGE:CUDA>:-Werror=all-warnings;-Xptxas=--warn-on-spills,--warning-as-error>")
endif()
list(JOIN host_flags "," nvcc_host_flags)
add_compile_options("$<$<COMPILE_LANGUAGE:CXX>:${host_flags}>"
                    "$<$<COMPILE_LANGUAGE:CUDA>:-Xcompiler=${nvcc_host_flags}>")
include_directories(${PROJECT_SOURCE_DIR})

add_subdirectory(engine)
add_subdirectory(datasets)
add_subdirectory(apps)
include(scripts/cmake/install.cmake)

if(SPILLWAY_TESTS)
  find_package(GTest)
  if(GTest_FOUND)
    enable_testing()
    add_subdirectory(tests)
  endif()
endif()
