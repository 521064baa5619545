cmake_minimum_required(VERSION 3.22)
project(ringfence VERSION 0.1.0 LANGUAGES C CXX
        DESCRIPTION "A supervisor for sandboxed Linux processes")

option(RINGFENCE_TESTS "Build the tests, benchmarks and examples" OFF)
option(RINGFENCE_WERROR "Treat warnings as errors" OFF)
option(RINGFENCE_STATIC_SHIM "Link ringfence-shim statically, which makes it start faster" ON)
option(RINGFENCE_FUZZ "Build the fuzz targets with libFuzzer; needs Clang" OFF)
option(RINGFENCE_INSTALL "In another project, install the library and the shim with it" OFF)
set(RINGFENCE_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined")

if(PROJECT_IS_TOP_LEVEL)
  if(NOT CMAKE_BUILD_TYPE)
    set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
    set(CMAKE_CXX_FLAGS_RELEASE "-O2" CACHE STRING "" FORCE)
  endif()
  set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
endif()
# With -DCMAKE_UNITY_BUILD=ON, each target is one unit, since most of the work is in the headers.
if(NOT DEFINED CMAKE_UNITY_BUILD_BATCH_SIZE)
  set(CMAKE_UNITY_BUILD_BATCH_SIZE 0)
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
include(GNUInstallDirs)

find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(RINGFENCE_URING IMPORTED_TARGET liburing>=2.3)
pkg_check_modules(RINGFENCE_SECCOMP IMPORTED_TARGET libseccomp>=2.5)
pkg_check_modules(RINGFENCE_OPENSSL IMPORTED_TARGET openssl>=3.0)
find_path(RINGFENCE_BOOST_INCLUDE boost/beast/version.hpp)
find_package(simdjson QUIET)
find_package(fmt QUIET)
find_package(nlohmann_json QUIET)
find_path(RINGFENCE_XXHASH_INCLUDE xxhash.h)
find_library(RINGFENCE_CSV_LIBRARY csv)
if(NOT PROJECT_IS_TOP_LEVEL AND NOT RINGFENCE_CSV_LIBRARY)
  # Only the command needs it, and a project that embeds the library may never build that.
  set(RINGFENCE_CSV_LIBRARY csv)
endif()
foreach(found RINGFENCE_URING_FOUND RINGFENCE_SECCOMP_FOUND simdjson_FOUND fmt_FOUND
        nlohmann_json_FOUND RINGFENCE_XXHASH_INCLUDE RINGFENCE_OPENSSL_FOUND RINGFENCE_BOOST_INCLUDE
        RINGFENCE_CSV_LIBRARY)
  if(NOT ${found})
    message(FATAL_ERROR "A library is missing (${found}). "
                        "Run ${PROJECT_SOURCE_DIR}/tools/scripts/install-packages")
  endif()
endforeach()

# These hold for this folder and those beneath it, and so never reach a project that embeds ours.
include_directories(${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/core/include)
add_compile_definitions(RINGFENCE_VERSION="${PROJECT_VERSION}")
add_compile_options(-Wall -Wextra -Wshadow -Wconversion -Wno-missing-field-initializers
                    -ffunction-sections -fdata-sections -fno-semantic-interposition
                    -fstack-protector-strong)
# From g++ 14 on, this takes the -1 of a moved descriptor in a variant for a string's address.
add_compile_options(-Wno-free-nonheap-object)
add_link_options(LINKER:--gc-sections LINKER:--as-needed LINKER:-z,relro,-z,now)
if(RINGFENCE_WERROR)
  add_compile_options(-Werror)
endif()
if(RINGFENCE_SANITIZE)
  add_compile_definitions(_GLIBCXX_ASSERTIONS)
  add_compile_options(-fsanitize=${RINGFENCE_SANITIZE} -fno-sanitize-recover=all)
  add_link_options(-fsanitize=${RINGFENCE_SANITIZE})
endif()

# Sets `variable` to the sources that match these patterns, so that a new file needs no entry.
function(ringfence_sources variable)
  file(GLOB found CONFIGURE_DEPENDS ${ARGN})
  set(${variable} ${found} PARENT_SCOPE)
endfunction()

add_subdirectory(core)
add_subdirectory(shim)
add_subdirectory(uring)
add_subdirectory(tools)
if(RINGFENCE_TESTS)
  enable_testing()
  add_subdirectory(tests)
  add_subdirectory(bench)
  add_subdirectory(tools/examples)
endif()
