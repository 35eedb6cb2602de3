file(GLOB sources CONFIGURE_DEPENDS formats/*.cpp images/*.cpp loader/*.cpp tables/*.cpp writers/*.cpp)
add_library(spillway_datasets OBJECT ${sources})
target_link_libraries(spillway_datasets PUBLIC spillway_engine
                      PRIVATE hdf5::hdf5 ZLIB::ZLIB system::deflate system::lzf system::zip system::netcdf TBB::tbb
                              nlohmann_json::nlohmann_json JPEG::JPEG PNG::PNG)
