# A project of its own. It uses an installed Ringfence, or fetches one with -DRINGFENCE_GIT=URL.
cmake_minimum_required(VERSION 3.22)
project(ringfence_examples C CXX)

if(RINGFENCE_GIT)
  set(RINGFENCE_GIT_TAG main CACHE STRING "The commit or tag to fetch")
  include(FetchContent)
  FetchContent_Declare(ringfence GIT_REPOSITORY ${RINGFENCE_GIT} GIT_TAG ${RINGFENCE_GIT_TAG})
  FetchContent_MakeAvailable(ringfence)
elseif(NOT TARGET ringfence::ringfence)
  find_package(ringfence 0.1 REQUIRED)
endif()

foreach(source build_scheduler.cpp epoll_host.cpp c_client.c)
  get_filename_component(name ${source} NAME_WE)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE ringfence::ringfence)
endforeach()
