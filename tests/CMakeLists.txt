file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
add_executable(spillway_tests ${sources})
spillway_add_kernels(spillway_tests EXACT engine/grid/*.cu apps/library/*.cu)
target_link_libraries(spillway_tests PRIVATE spillway_shared fmt::fmt GTest::gtest_main nlohmann_json::nlohmann_json)
target_compile_options(spillway_tests PRIVATE $<$<COMPILE_LANGUAGE:CXX>:-O1>)  # Halves the time to build them.
# It sees the CPU's loops, with which other tests would compile their kernels again, without GPU code.
set_source_files_properties(apps/library/library_test.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
if(NOT CMAKE_UNITY_BUILD)
  target_precompile_headers(spillway_tests PRIVATE "$<$<COMPILE_LANGUAGE:CXX>:<gtest/gtest.h$<ANGLE-R>>")
endif()

include(GoogleTest)
gtest_discover_tests(spillway_tests DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60 NO_PRETTY_VALUES)
