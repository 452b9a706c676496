# libmpgcn, the C API, and what `find_package(mpgcn)` needs.
include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

add_library(mpgcn SHARED ${MPGCN_API_SOURCES})
set_target_properties(mpgcn PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION 0)
target_include_directories(mpgcn PUBLIC
  $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/csrc/include> $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
target_link_libraries(mpgcn PRIVATE mpgcn_core $<TARGET_NAME_IF_EXISTS:mpgcn_cuda>)
target_link_options(mpgcn PRIVATE LINKER:--exclude-libs,ALL)

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/mpgcn)
write_basic_package_version_file(mpgcnConfigVersion.cmake COMPATIBILITY SameMajorVersion)
install(TARGETS mpgcn EXPORT mpgcn)
install(DIRECTORY csrc/include/ TYPE INCLUDE)
install(EXPORT mpgcn NAMESPACE mpgcn:: FILE mpgcnConfig.cmake DESTINATION ${package_folder})
install(FILES ${PROJECT_BINARY_DIR}/mpgcnConfigVersion.cmake DESTINATION ${package_folder})
