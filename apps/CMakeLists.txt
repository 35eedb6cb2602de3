file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
list(FILTER sources EXCLUDE REGEX "/main\\.cpp$")
add_library(spillway_apps STATIC ${sources})
spillway_add_kernels(spillway_apps EXACT weather/*.cu weather/*/*.cu)
target_link_libraries(spillway_apps PUBLIC spillway_datasets nlohmann_json::nlohmann_json
                      PRIVATE CLI11::CLI11 PNG::PNG GIF::GIF Freetype::Freetype system::xxhash tomlplusplus::tomlplusplus)
set_source_files_properties(cli/cli.cpp PROPERTIES COMPILE_DEFINITIONS SPILLWAY_VERSION="${PROJECT_VERSION}")
set_source_files_properties(render/font.cpp PROPERTIES COMPILE_DEFINITIONS SPILLWAY_FONT="${SPILLWAY_FONT}")

add_executable(spillway cli/main.cpp)
target_link_libraries(spillway PRIVATE spillway_apps)
