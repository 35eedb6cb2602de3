file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
list(FILTER sources EXCLUDE REGEX "/main\\.cpp$|/apps/(api|examples|cli/describe)/")
add_library(spillway_apps OBJECT ${sources})
spillway_add_kernels(spillway_apps EXACT models/weather/*/*.cu models/lorenz/*.cu)
target_link_libraries(spillway_apps PUBLIC spillway_datasets nlohmann_json::nlohmann_json
                      PRIVATE CLI11::CLI11 system::eigen PNG::PNG GIF::GIF Freetype::Freetype system::xxhash tomlplusplus::tomlplusplus)
# Eigen keeps to one thread, and to the parts that are under the MPL.
set_source_files_properties(models/lorenz/small_filters.cpp PROPERTIES COMPILE_DEFINITIONS "EIGEN_DONT_PARALLELIZE;EIGEN_MPL2_ONLY")
set_source_files_properties(jobs/render/font.cpp PROPERTIES COMPILE_DEFINITIONS SPILLWAY_FONT="${SPILLWAY_FONT}")
set(coastline ${CMAKE_CURRENT_SOURCE_DIR}/jobs/render/coastline.bin)
set_source_files_properties(jobs/render/coastline.cpp PROPERTIES COMPILE_DEFINITIONS SPILLWAY_COASTLINE="${coastline}"
                                                                 OBJECT_DEPENDS ${coastline})

# Everything is in the one shared library. Its own sources see the CPU's loops through the public headers, so they must
# launch none of the engine's kernels themselves: that would give those a second form, without GPU code.
file(GLOB sources CONFIGURE_DEPENDS api/cpp/*.cpp api/c/*.cpp)
add_library(spillway_api OBJECT ${sources})
target_link_libraries(spillway_api PUBLIC spillway_apps)
target_include_directories(spillway_api PUBLIC api/cpp api/c)
set(spillway_objects spillway_engine spillway_datasets spillway_apps spillway_api)
set(spillway_objects ${spillway_objects} PARENT_SCOPE)
add_library(spillway_shared SHARED)
target_link_libraries(spillway_shared PRIVATE ${spillway_objects})
add_dependencies(spillway_shared eccodes_module)
configure_file(api/c/exports.map.in exports.map)
target_link_options(spillway_shared PRIVATE LINKER:--version-script=${CMAKE_CURRENT_BINARY_DIR}/exports.map
                                            LINKER:-Bsymbolic-functions $<$<NOT:$<BOOL:${SPILLWAY_SANITIZE}>>:LINKER:--no-undefined>)
# The threads of OpenMP and oneTBB outlive a job, and would crash if a host such as Mono unloaded their code.
target_link_options(spillway_shared PRIVATE LINKER:-z,nodelete)
set_target_properties(spillway_shared PROPERTIES OUTPUT_NAME spillway EXPORT_NAME spillway SOVERSION 0
                                                 LINK_DEPENDS ${CMAKE_CURRENT_BINARY_DIR}/exports.map)

# What a user's kernels need to vectorise, and to round alike in every lane and on both devices.
set(kernel_flags ${vector_flags} -ffp-contract=off)
list(JOIN kernel_flags "," nvcc_kernel_flags)
target_compile_features(spillway_shared INTERFACE $<INSTALL_INTERFACE:cxx_std_20>)
target_compile_options(spillway_shared INTERFACE
  "$<INSTALL_INTERFACE:$<$<COMPILE_LANGUAGE:CXX>:${kernel_flags}>>"
  "$<INSTALL_INTERFACE:$<$<COMPILE_LANGUAGE:CUDA>:-std=c++20;--extended-lambda;--fmad=false;--ftz=true;-Xcompiler=${nvcc_kernel_flags}>>")
if(NOT spillway_has_cuda)
  target_compile_definitions(spillway_shared INTERFACE $<INSTALL_INTERFACE:SPILLWAY_WITHOUT_CUDA>)
endif()

add_executable(spillway cli/main.cpp ../engine/ranks/binding.cpp)
target_link_libraries(spillway PRIVATE ${CMAKE_DL_LIBS})
set_target_properties(spillway PROPERTIES BUILD_RPATH "$ORIGIN/../lib")
add_dependencies(spillway spillway_shared)

file(GLOB sources CONFIGURE_DEPENDS cli/describe/*.cpp)
add_executable(spillway_describe ${sources})
target_link_libraries(spillway_describe PRIVATE ${spillway_objects})
