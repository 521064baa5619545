add_library(ringfence_posix STATIC posix/os.cpp posix/packet.cpp)
target_link_libraries(ringfence_posix PUBLIC ringfence_protocol)

add_executable(ringfence_seccomp_generator seccomp_generator.cpp)
target_link_libraries(ringfence_seccomp_generator PRIVATE PkgConfig::RINGFENCE_SECCOMP)
set_target_properties(ringfence_seccomp_generator PROPERTIES
  RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
add_custom_command(OUTPUT seccomp_filters.inc
  COMMAND ringfence_seccomp_generator seccomp_filters.inc
  DEPENDS ringfence_seccomp_generator)

add_library(ringfence_shim STATIC
  cgroup_host.cpp cgroup_job.cpp channel.cpp entry.cpp grants.cpp host.cpp host_jail.cpp init.cpp
  ipc.cpp job_run.cpp job_watch.cpp landlock.cpp launcher.cpp limits.cpp mount_layout.cpp mounts.cpp
  namespace_jail.cpp network.cpp owned_folder.cpp path_rules.cpp paths.cpp privileges.cpp
  process_tree.cpp program.cpp relay.cpp root_tree.cpp seccomp.cpp spawn.cpp stamp.cpp
  standalone.cpp streams.cpp system_view.cpp write_history.cpp
  ${CMAKE_CURRENT_BINARY_DIR}/seccomp_filters.inc)
target_include_directories(ringfence_shim SYSTEM PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(ringfence_shim PUBLIC ringfence_posix PRIVATE nlohmann_json::nlohmann_json)

add_executable(ringfence-shim main.cpp)
target_link_libraries(ringfence-shim PRIVATE ringfence_shim)
if(RINGFENCE_STATIC_SHIM AND NOT RINGFENCE_SANITIZE)
  include(CheckLinkerFlag)
  check_linker_flag(CXX -static-pie RINGFENCE_CAN_LINK_STATICALLY)
  if(RINGFENCE_CAN_LINK_STATICALLY)
    target_link_options(ringfence-shim PRIVATE -static-pie)
  endif()
endif()
