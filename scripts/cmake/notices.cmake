# Gathers in share/notices the notices of what every package holds of others' work. scripts/package.sh and
# scripts/lib/bundle.sh add those of the shared libraries that they pack.

# One file of each stands for its package: data that is built in, and libraries whose headers hold code.
set(held ${SPILLWAY_FONT} ${udunits2_DATA_DIR}/udunits2-common.xml ${date_INCLUDE_DIR}/date/julian.h
         ${dnnl_INCLUDE_DIR}/oneapi/dnnl/dnnl.hpp ${blis_INCLUDE_DIR}/blis.h ${xxhash_INCLUDE_DIR}/xxhash.h
         ${eigen_INCLUDE_DIR}/Eigen/Core
         ${CLI11_CONFIG} ${nlohmann_json_CONFIG} ${tomlplusplus_CONFIG} ${fmt_CONFIG} ${TBB_CONFIG})
if(SKBUILD AND eccodes_DEFINITIONS)
  list(APPEND held ${eccodes_DEFINITIONS}/boot.def)
endif()
if(spillway_has_cuda)
  find_file(nvtx_HEADER nvtx3/nvToolsExt.h HINTS ${CUDAToolkit_INCLUDE_DIRS} REQUIRED)
  list(APPEND held ${CUDA_cudart_LIBRARY} ${nvtx_HEADER})
endif()

set(gather ${PROJECT_SOURCE_DIR}/scripts/lib/notices.sh)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${gather})
file(REMOVE_RECURSE ${share}/notices)
file(WRITE ${share}/notices/natural-earth.txt
     "The coastlines of Spillway's maps are made with Natural Earth, https://www.naturalearthdata.com.\n"
     "Natural Earth's data is in the public domain.\n")
execute_process(COMMAND bash ${gather} ${share}/notices ${held} COMMAND_ERROR_IS_FATAL ANY)
