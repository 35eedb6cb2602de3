# What `cmake --install`, CPack and the wheel hold. Every path within is relative, so the result can be moved.
include(CMakePackageConfigHelpers)

set(share ${CMAKE_BINARY_DIR}/share)
file(MAKE_DIRECTORY ${share})
add_custom_command(OUTPUT ${share}/spillway.1 ${share}/spillway.bash ${share}/_spillway ${share}/reference.md
                   COMMAND spillway_describe DEPENDS spillway_describe spillway_shared WORKING_DIRECTORY ${share})
add_custom_target(installable ALL
                  COMMAND ${CMAKE_COMMAND} -Dtop=${PROJECT_SOURCE_DIR} -Dout=${CMAKE_BINARY_DIR}/include
                          -P ${CMAKE_CURRENT_LIST_DIR}/public_headers.cmake
                  DEPENDS spillway ${share}/spillway.1 COMMENT "Gathering the public headers" VERBATIM)
add_custom_target(reference COMMAND ${CMAKE_COMMAND} -E copy ${share}/reference.md ${PROJECT_SOURCE_DIR}/docs
                  COMMENT "Renewing docs/reference.md" VERBATIM)
add_dependencies(reference installable)

configure_file(datasets/tokenize_text.py bin/spillway-tokenize COPYONLY)

set(library_path "$ORIGIN/spillway")
if(CMAKE_PREFIX_PATH AND NOT SKBUILD)
  # Libraries from an environment such as conda's are found only there.
  list(TRANSFORM CMAKE_PREFIX_PATH APPEND /lib OUTPUT_VARIABLE environments)
  list(APPEND library_path ${environments})
endif()
set_target_properties(spillway PROPERTIES INSTALL_RPATH "$ORIGIN/../lib")
set_target_properties(spillway_shared PROPERTIES INSTALL_RPATH "${library_path}")
target_include_directories(spillway_shared INTERFACE $<INSTALL_INTERFACE:include>)

set(share_folder share)
set(scripts_folder bin)
if(SKBUILD)
  set(share_folder ${SKBUILD_DATA_DIR}/share)
  set(scripts_folder ${SKBUILD_SCRIPTS_DIR})
  set(links NAMELINK_SKIP)  # A wheel has no links, and would hold the library twice.
endif()
install(TARGETS spillway DESTINATION bin)
install(PROGRAMS datasets/tokenize_text.py DESTINATION ${scripts_folder} RENAME spillway-tokenize)
install(TARGETS spillway_shared EXPORT SpillwayTargets LIBRARY DESTINATION lib ${links})
install(DIRECTORY ${CMAKE_BINARY_DIR}/include/spillway DESTINATION include)
install(FILES ${share}/spillway.1 DESTINATION ${share_folder}/man/man1)
install(FILES ${share}/spillway.bash DESTINATION ${share_folder}/bash-completion/completions RENAME spillway)
install(FILES ${share}/_spillway DESTINATION ${share_folder}/zsh/vendor-completions)
install(DIRECTORY docs apps/examples DESTINATION ${share_folder}/doc/spillway USE_SOURCE_PERMISSIONS)
install(FILES README.md DESTINATION ${share_folder}/doc/spillway)

install(TARGETS eccodes_module DESTINATION lib/spillway)
if(SKBUILD)
  # A wheel stands alone, so it brings ecCodes' tables, unless those are built into that library. It has no links.
  find_path(eccodes_DEFINITIONS boot.def PATHS ${CMAKE_PREFIX_PATH} /usr/local /usr
            PATH_SUFFIXES share/eccodes/definitions)
  if(eccodes_DEFINITIONS)
    set(tables "\$ENV{DESTDIR}\${CMAKE_INSTALL_PREFIX}/lib/spillway/eccodes")
    install(CODE "execute_process(COMMAND \"${CMAKE_COMMAND}\" -E copy_directory \"${eccodes_DEFINITIONS}\" \"${tables}\"
                                  COMMAND_ERROR_IS_FATAL ANY)
                  file(REMOVE_RECURSE \"${tables}/bufr\" \"${tables}/metar\" \"${tables}/taf\")")
  endif()
endif()

if(TARGET mpi_transport)
  add_dependencies(installable mpi_transport)
  install(TARGETS mpi_transport DESTINATION lib/spillway)
endif()

if(spillway_has_cuda)
  # With its own runtime, the package starts where there is no toolkit. cuBLAS is loaded only once a card is found.
  file(REAL_PATH ${CUDA_cudart_LIBRARY} cudart)
  install(FILES ${cudart} DESTINATION lib/spillway RENAME libcudart.so.${CUDAToolkit_VERSION_MAJOR})
endif()

include(${CMAKE_CURRENT_LIST_DIR}/notices.cmake)
install(DIRECTORY ${share}/notices DESTINATION ${share_folder}/doc/spillway)

write_basic_package_version_file(SpillwayConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(EXPORT SpillwayTargets NAMESPACE Spillway:: DESTINATION lib/cmake/Spillway)
install(FILES ${CMAKE_CURRENT_LIST_DIR}/SpillwayConfig.cmake ${CMAKE_BINARY_DIR}/SpillwayConfigVersion.cmake
        DESTINATION lib/cmake/Spillway)

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_NAME spillway)
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "Out-of-core training, simulation and arrays, on a GPU or the CPU")
set(CPACK_DEBIAN_PACKAGE_DESCRIPTION "The command, the library, and its headers for C and C++.")
set(CPACK_PACKAGE_CONTACT "The Spillway project")
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION science)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)
include(CPack)
