add_executable(ringfence_seccomp_generator jail/seccomp_generator.cpp)
target_link_libraries(ringfence_seccomp_generator PRIVATE PkgConfig::RINGFENCE_SECCOMP)
set_target_properties(ringfence_seccomp_generator PROPERTIES
  RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
add_custom_command(OUTPUT seccomp_filters.inc
  COMMAND ringfence_seccomp_generator seccomp_filters.inc
  DEPENDS ringfence_seccomp_generator)

ringfence_sources(sources entry.cpp
  cgroup/*.cpp explain/*.cpp host/*.cpp init/*.cpp jail/*.cpp launcher/*.cpp mounts/*.cpp
  outputs/*.cpp spawn/*.cpp standalone/*.cpp)
list(FILTER sources EXCLUDE REGEX "/seccomp_generator.cpp$")
add_library(ringfence_shim STATIC ${sources} ${CMAKE_CURRENT_BINARY_DIR}/seccomp_filters.inc)
target_include_directories(ringfence_shim SYSTEM PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(ringfence_shim PUBLIC ringfence_os PRIVATE nlohmann_json::nlohmann_json)

add_executable(ringfence-shim main.cpp)
target_link_libraries(ringfence-shim PRIVATE ringfence_shim)
if(RINGFENCE_STATIC_SHIM AND NOT RINGFENCE_SANITIZE)
  include(CheckLinkerFlag)
  check_linker_flag(CXX -static-pie RINGFENCE_CAN_LINK_STATICALLY)
  if(RINGFENCE_CAN_LINK_STATICALLY)
    target_link_options(ringfence-shim PRIVATE -static-pie)
  endif()
endif()

if(RINGFENCE_SANITIZE)
  target_compile_definitions(ringfence_shim PRIVATE RINGFENCE_SANITIZED)
endif()

if(RINGFENCE_PROXY)
  add_subdirectory(proxy)
endif()
