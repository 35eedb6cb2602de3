# A project of its own, which finds an installed Spillway. With -DWITH_CUDA=ON, nvcc compiles the same sources.
cmake_minimum_required(VERSION 3.22)
project(SpillwayExamples LANGUAGES C CXX)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()
find_package(Spillway REQUIRED)

foreach(name IN ITEMS integral wave training)
  add_executable(${name} ${name}.cpp)
  target_link_libraries(${name} PRIVATE Spillway::spillway)
endforeach()

if(WITH_CUDA)
  enable_language(CUDA)
  set_source_files_properties(integral.cpp wave.cpp training.cpp PROPERTIES LANGUAGE CUDA)
endif()

add_executable(jobs jobs.c)
target_link_libraries(jobs PRIVATE Spillway::spillway)
