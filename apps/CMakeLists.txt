file(GLOB sources CONFIGURE_DEPENDS job/*.cpp train/*.cpp doctor/*.cpp cli/*.cpp)
list(FILTER sources EXCLUDE REGEX "/main\\.cpp$")
add_library(spillway_apps STATIC ${sources})
target_link_libraries(spillway_apps PUBLIC spillway_datasets PRIVATE CLI11::CLI11 nlohmann_json::nlohmann_json)
set_source_files_properties(cli/cli.cpp PROPERTIES COMPILE_DEFINITIONS SPILLWAY_VERSION="${PROJECT_VERSION}")

add_executable(spillway cli/main.cpp)
target_link_libraries(spillway PRIVATE spillway_apps)
