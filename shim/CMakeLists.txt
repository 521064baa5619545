add_executable(ringfence_seccomp_generator jail/seccomp_generator.cpp)
target_link_libraries(ringfence_seccomp_generator PRIVATE PkgConfig::RINGFENCE_SECCOMP)
set_target_properties(ringfence_seccomp_generator PROPERTIES
  RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
add_custom_command(OUTPUT seccomp_filters.inc
  COMMAND ringfence_seccomp_generator seccomp_filters.inc
  DEPENDS ringfence_seccomp_generator)

function(ringfence_embed output input)
  set(script ${CMAKE_CURRENT_SOURCE_DIR}/preload/embed.cmake)
  add_custom_command(OUTPUT ${output}
    COMMAND ${CMAKE_COMMAND} -DINPUT=${input} -DOUTPUT=${output} -P ${script}
    DEPENDS ${script} ${ARGN})
endfunction()

# The library that makes an interpreter a template. The shim carries it, so it is not installed.
set(template_py ${CMAKE_CURRENT_SOURCE_DIR}/preload/library/template.py)
ringfence_embed(template_py.inc ${template_py} ${template_py})
ringfence_sources(sources preload/library/*.c)
add_library(ringfence_template MODULE ${sources} ${CMAKE_CURRENT_BINARY_DIR}/template_py.inc)
set_target_properties(ringfence_template PROPERTIES C_STANDARD 11 C_VISIBILITY_PRESET hidden
  LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
target_include_directories(ringfence_template SYSTEM PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_compile_definitions(ringfence_template PRIVATE _GNU_SOURCE)
target_compile_options(ringfence_template PRIVATE -fno-sanitize=all)
target_link_options(ringfence_template PRIVATE -fno-sanitize=all -s)
target_link_libraries(ringfence_template PRIVATE ${CMAKE_DL_LIBS})
ringfence_embed(template_library.inc $<TARGET_FILE:ringfence_template> ringfence_template)

ringfence_sources(sources entry.cpp
  explain/*.cpp host/*.cpp init/*.cpp jail/*.cpp launcher/*.cpp limits/*.cpp mounts/*.cpp
  outputs/*.cpp preload/*.cpp spawn/*.cpp standalone/*.cpp)
list(FILTER sources EXCLUDE REGEX "/seccomp_generator.cpp$")
add_library(ringfence_shim STATIC ${sources} ${CMAKE_CURRENT_BINARY_DIR}/seccomp_filters.inc
  ${CMAKE_CURRENT_BINARY_DIR}/template_library.inc)
# Otherwise each change to the library would compile the whole shim again.
set_source_files_properties(preload/library_bytes.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
target_include_directories(ringfence_shim SYSTEM PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(ringfence_shim PUBLIC ringfence_os PRIVATE nlohmann_json::nlohmann_json)

add_executable(ringfence-shim main.cpp)
target_link_libraries(ringfence-shim PRIVATE ringfence_shim)
if(RINGFENCE_STATIC_SHIM AND NOT RINGFENCE_SANITIZE)
  include(CheckLinkerFlag)
  check_linker_flag(CXX -static-pie RINGFENCE_CAN_LINK_STATICALLY)
  # A compiler that adds an RPATH, as conda's does, makes a static PIE that crashes at its start.
  if(RINGFENCE_CAN_LINK_STATICALLY AND NOT CMAKE_CROSSCOMPILING)
    include(CheckSourceRuns)
    set(CMAKE_REQUIRED_LINK_OPTIONS -static-pie)
    check_source_runs(CXX "int main() {}" RINGFENCE_STATIC_PIE_RUNS)
    unset(CMAKE_REQUIRED_LINK_OPTIONS)
  endif()
  if(RINGFENCE_CAN_LINK_STATICALLY AND (CMAKE_CROSSCOMPILING OR RINGFENCE_STATIC_PIE_RUNS))
    target_link_options(ringfence-shim PRIVATE -static-pie)
  endif()
endif()

if(RINGFENCE_SANITIZE)
  target_compile_definitions(ringfence_shim PRIVATE RINGFENCE_SANITIZED)
endif()

if(RINGFENCE_PROXY)
  add_subdirectory(proxy)
endif()
