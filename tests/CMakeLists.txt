file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
add_executable(spillway_tests ${sources})
spillway_add_kernels(spillway_tests EXACT engine/grid/*.cu)
target_link_libraries(spillway_tests PRIVATE spillway_apps GTest::gtest_main nlohmann_json::nlohmann_json)
target_compile_options(spillway_tests PRIVATE $<$<COMPILE_LANGUAGE:CXX>:-O1>)  # Halves the time to build them.
if(NOT CMAKE_UNITY_BUILD)
  target_precompile_headers(spillway_tests PRIVATE "$<$<COMPILE_LANGUAGE:CXX>:<gtest/gtest.h$<ANGLE-R>>")
endif()

include(GoogleTest)
gtest_discover_tests(spillway_tests DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60 NO_PRETTY_VALUES)
