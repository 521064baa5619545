ringfence_sources(sources */*.cpp)
list(FILTER sources EXCLUDE REGEX "/c_api.cpp$")
add_library(ringfence_loop STATIC ${sources})
target_link_libraries(ringfence_loop
  PUBLIC ringfence_core ringfence_os Threads::Threads
  PRIVATE ringfence_shim PkgConfig::RINGFENCE_URING ${CMAKE_DL_LIBS})
file(RELATIVE_PATH libdir_to_bindir ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_BINDIR})
target_compile_definitions(ringfence_loop PRIVATE RINGFENCE_LIBDIR_TO_BINDIR="${libdir_to_bindir}")

add_library(ringfence SHARED api/c_api.cpp)
add_library(ringfence::ringfence ALIAS ringfence)
target_link_libraries(ringfence PRIVATE ringfence_loop)
target_link_options(ringfence PRIVATE
  "LINKER:--whole-archive,$<TARGET_FILE:ringfence_loop>,$<TARGET_FILE:ringfence_core>,$<TARGET_FILE:ringfence_base>,--no-whole-archive"
  LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/api/exports.map)
target_include_directories(ringfence INTERFACE
  $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/core/include>
  $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
target_compile_features(ringfence INTERFACE cxx_std_20)
set_target_properties(ringfence PROPERTIES
  VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR}
  LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/api/exports.map)
add_dependencies(ringfence ${helper_programs})
