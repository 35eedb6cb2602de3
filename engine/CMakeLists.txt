file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
list(FILTER sources EXCLUDE REGEX "/engine/(device/(cuda/|no_cuda)|ranks/mpi/)")
if(SPILLWAY_SANITIZE STREQUAL "thread")  # Its tests are of the executor and the loader alone.
  list(FILTER sources EXCLUDE REGEX "/engine/(assimilation|estimate|expression|grid|nn|offload)/")
endif()
add_library(spillway_engine OBJECT ${sources})
spillway_add_kernels(spillway_engine device/kernels/*.cu tiles/*.cu nn/*/*.cu)
spillway_add_kernels(spillway_engine EXACT grid/*.cu)

# Expressions and analyses keep subnormal numbers, as NumPy does. Other kernels flush them to zero.
add_library(spillway_expression_kernels STATIC)
set_target_properties(spillway_expression_kernels PROPERTIES SPILLWAY_SUBNORMALS ON)
spillway_add_kernels(spillway_expression_kernels EXACT expression/*.cu assimilation/*.cu)
target_link_libraries(spillway_engine PUBLIC spillway_expression_kernels)
target_link_libraries(spillway_engine PUBLIC fmt::fmt Threads::Threads PRIVATE system::dnnl system::blis system::xxhash OpenMP::OpenMP_CXX ${CMAKE_DL_LIBS})
set_source_files_properties(device/cpu/blas.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)  # BLIS has many macros.
# No multiply and add are fused, so that an analysis has the same bits on every processor.
set_source_files_properties(assimilation/cpu_transform.cpp PROPERTIES COMPILE_OPTIONS "-ffp-contract=off;-Wno-psabi")
set_source_files_properties(core/version.cpp PROPERTIES COMPILE_DEFINITIONS SPILLWAY_VERSION="${PROJECT_VERSION}")

# A kernel's loop vectorises only once its flags are tested outside it, which GCC does for short bodies alone.
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
  foreach(target spillway_engine spillway_expression_kernels)
    target_compile_options(${target} PRIVATE $<$<COMPILE_LANGUAGE:CUDA>:-Xcompiler> --param=max-unswitch-insns=500)
  endforeach()
endif()

if(spillway_has_cuda)
  file(GLOB cuda_sources CONFIGURE_DEPENDS device/cuda/*.cpp device/cuda/*.cu)
  target_sources(spillway_engine PRIVATE ${cuda_sources})
  target_link_libraries(spillway_engine PRIVATE CUDA::cudart)
  set_source_files_properties(device/cuda/cuda_device.cpp PROPERTIES
                              COMPILE_DEFINITIONS SPILLWAY_CUDA_ARCHITECTURES="${spillway_cuda_architectures}")
else()
  target_sources(spillway_engine PRIVATE device/no_cuda.cpp)
endif()

# A module, which is loaded only under a launcher.
if(MPI_CXX_FOUND)
  add_library(mpi_transport MODULE ranks/mpi/mpi_transport.cpp)
  target_link_libraries(mpi_transport PRIVATE MPI::MPI_CXX)
  set_target_properties(mpi_transport PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/spillway
                                                 INSTALL_RPATH_USE_LINK_PATH ON)
else()
  file(REMOVE ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/spillway/libmpi_transport.so)
endif()
