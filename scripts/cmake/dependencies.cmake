find_package(Threads REQUIRED)
find_package(OpenMP REQUIRED COMPONENTS CXX)
find_package(TBB REQUIRED)
find_package(HDF5 REQUIRED COMPONENTS C)
find_package(ZLIB REQUIRED)
find_package(PNG REQUIRED)
find_package(JPEG REQUIRED)
find_package(GIF 5 REQUIRED)
find_package(Freetype REQUIRED)
find_package(fmt REQUIRED)
find_package(CLI11 REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(tomlplusplus 3 REQUIRED)

# For libraries whose own CMake files are missing from some distributions, or ask for more than they need.
function(spillway_find_library name header)
  find_path(${name}_INCLUDE_DIR ${header} PATH_SUFFIXES lib${name})
  find_library(${name}_LIBRARY ${name})
  if(NOT ${name}_INCLUDE_DIR OR NOT ${name}_LIBRARY)
    message(FATAL_ERROR "lib${name} was not found. scripts/setup.sh installs everything that the build needs.")
  endif()
  add_library(system::${name} UNKNOWN IMPORTED)
  set_target_properties(system::${name} PROPERTIES IMPORTED_LOCATION ${${name}_LIBRARY}
                                                   INTERFACE_INCLUDE_DIRECTORIES ${${name}_INCLUDE_DIR})
endfunction()

spillway_find_library(dnnl oneapi/dnnl/dnnl.hpp)
spillway_find_library(deflate libdeflate.h)
spillway_find_library(lzf lzf.h)
spillway_find_library(zip zip.h)
spillway_find_library(netcdf netcdf.h)
spillway_find_library(xxhash xxhash.h)

# It is built into the program, so that pictures look the same on a machine without fonts.
find_file(SPILLWAY_FONT DejaVuSans.ttf PATHS /usr /usr/local ${CMAKE_PREFIX_PATH}
          PATH_SUFFIXES fonts share/fonts/truetype/dejavu share/fonts/dejavu-sans-fonts share/fonts/TTF)
if(NOT SPILLWAY_FONT)
  message(FATAL_ERROR "DejaVuSans.ttf was not found. Run scripts/setup.sh, or name a font with -DSPILLWAY_FONT.")
endif()
