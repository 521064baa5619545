add_library(ringfence_posix STATIC posix/os.cpp posix/packet.cpp)
target_link_libraries(ringfence_posix PUBLIC ringfence_protocol)

add_executable(ringfence_seccomp_generator jail/seccomp_generator.cpp)
target_link_libraries(ringfence_seccomp_generator PRIVATE PkgConfig::RINGFENCE_SECCOMP)
set_target_properties(ringfence_seccomp_generator PROPERTIES
  RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
add_custom_command(OUTPUT seccomp_filters.inc
  COMMAND ringfence_seccomp_generator seccomp_filters.inc
  DEPENDS ringfence_seccomp_generator)

add_library(ringfence_shim STATIC
  cgroup/cgroup_host.cpp cgroup/cgroup_job.cpp init/channel.cpp entry.cpp filesystem/grants.cpp jail/host.cpp jail/host_jail.cpp init/init.cpp
  jail/ipc.cpp init/job_run.cpp init/job_watch.cpp jail/landlock.cpp launcher/launcher.cpp init/limits.cpp filesystem/mount_layout.cpp filesystem/mounts.cpp
  jail/namespace_jail.cpp jail/network.cpp filesystem/owned_folder.cpp jail/path_rules.cpp filesystem/paths.cpp jail/privileges.cpp
  posix/process_tree.cpp init/program.cpp init/relay.cpp filesystem/root_tree.cpp jail/seccomp.cpp init/spawn.cpp filesystem/stamp.cpp
  standalone/standalone.cpp init/streams.cpp filesystem/system_view.cpp filesystem/write_history.cpp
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
