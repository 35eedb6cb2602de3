file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
list(FILTER sources EXCLUDE REGEX "/grib/module/")
add_library(spillway_datasets OBJECT ${sources})
target_link_libraries(spillway_datasets PUBLIC spillway_engine
                      PRIVATE hdf5::hdf5 hdf5::hdf5_hl ZLIB::ZLIB system::deflate system::lzf system::zstd
                              system::blosc system::lz4 system::zip system::netcdf
                              system::utf8proc system::udunits2 TBB::tbb nlohmann_json::nlohmann_json JPEG::JPEG PNG::PNG)
target_include_directories(spillway_datasets SYSTEM PRIVATE ${date_INCLUDE_DIR} ${eccodes_INCLUDE_DIR})
set_source_files_properties(labels/units.cpp PROPERTIES COMPILE_DEFINITIONS SPILLWAY_UNITS="${SPILLWAY_UNITS}")
# The C library has iconv, but a header of GNU libiconv, as in conda-forge's environments, hides that.
find_library(iconv_LIBRARY iconv)
if(iconv_LIBRARY)
  target_link_libraries(spillway_datasets PRIVATE ${iconv_LIBRARY})
endif()

# A module, which only a job that reads GRIB loads.
add_library(eccodes_module MODULE formats/grib/module/eccodes_module.cpp)
target_link_libraries(eccodes_module PRIVATE system::eccodes)
set_target_properties(eccodes_module PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/spillway
                                                INSTALL_RPATH_USE_LINK_PATH ON)

if(SPILLWAY_SANITIZE STREQUAL "thread")
  target_compile_definitions(spillway_datasets PRIVATE SPILLWAY_THREAD_SANITIZER)
endif()
