set(asset_files page.css charts.js batch.js benchmark.js study.js)
set(asset_names kPageCss kChartsJs kBatchJs kBenchmarkJs kStudyJs)
set(assets "")
foreach(file name IN ZIP_LISTS asset_files asset_names)
  file(READ report/assets/${file} text)
  string(APPEND assets "constexpr std::string_view ${name} = R\"asset(${text})asset\";\n")
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS report/assets/${file})
endforeach()
file(CONFIGURE OUTPUT page_assets.inc CONTENT "@assets@" @ONLY)

ringfence_sources(sources */*.cpp)
list(FILTER sources EXCLUDE REGEX "/(examples|client|bazel)/[^/]*$")
add_library(ringfence_tools STATIC ${sources})
target_include_directories(ringfence_tools SYSTEM PRIVATE ${CMAKE_CURRENT_BINARY_DIR}
  $<$<BOOL:${RINGFENCE_BOOST_INCLUDE}>:${RINGFENCE_BOOST_INCLUDE}>)
# It is not linked to a supervisor. The command adds the real one, and the unit tests add a fake.
target_link_libraries(ringfence_tools PUBLIC ringfence_core ringfence_os Threads::Threads
  PRIVATE fmt::fmt-header-only nlohmann_json::nlohmann_json
          $<IF:$<BOOL:${RINGFENCE_CSV_LIBRARY}>,${RINGFENCE_CSV_LIBRARY},csv>
          $<IF:$<BOOL:${RINGFENCE_RE2_FOUND}>,PkgConfig::RINGFENCE_RE2,re2>)
if(RINGFENCE_FUZZ)
  target_compile_options(ringfence_tools PRIVATE -fsanitize=fuzzer-no-link)
endif()

add_executable(ringfence_cli main.cpp)
set_target_properties(ringfence_cli PROPERTIES OUTPUT_NAME ringfence)
target_link_libraries(ringfence_cli PRIVATE ringfence_tools ringfence_loop)
if(NOT RINGFENCE_SANITIZE)
  target_sources(ringfence_cli PRIVATE large_frees.cpp)
  set_source_files_properties(large_frees.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
endif()
# Loading shared libraries would be a fifth of a `ringfence run`. Each one whose symbols are
# defined here is dropped by --as-needed. The C library stays shared, since it looks up users.
if(RINGFENCE_STATIC_SHIM AND NOT RINGFENCE_SANITIZE AND RINGFENCE_CAN_LINK_STATICALLY)
  target_link_options(ringfence_cli PRIVATE -static-libstdc++ -static-libgcc)
  # Since 2023, RE2 comes with some dozens of Abseil's libraries.
  set(re2_libraries ${RINGFENCE_RE2_STATIC_LIBRARIES})
  list(FILTER re2_libraries INCLUDE REGEX "^(re2|absl_.*)$")
  list(REMOVE_DUPLICATES re2_libraries)
  foreach(library uring csv ${re2_libraries})
    find_library(RINGFENCE_STATIC_${library} lib${library}.a HINTS ${RINGFENCE_URING_LIBRARY_DIRS})
    if(RINGFENCE_STATIC_${library})
      target_link_options(ringfence_cli PRIVATE
        LINKER:--whole-archive,${RINGFENCE_STATIC_${library}},--no-whole-archive)
    endif()
  endforeach()
  get_target_property(simdjson_type simdjson::simdjson TYPE)
  if(simdjson_type STREQUAL SHARED_LIBRARY)
    target_sources(ringfence_cli PRIVATE load_simdjson.cpp)
    target_link_libraries(ringfence_cli PRIVATE simdjson::simdjson ${CMAKE_DL_LIBS})
    target_compile_definitions(ringfence_cli PRIVATE
      RINGFENCE_SIMDJSON_LIBRARY="$<TARGET_SONAME_FILE_NAME:simdjson::simdjson>")
  endif()
endif()

# These start once for each job, and so have only what they need, and no shared library.
add_library(ringfence_session STATIC
  run/caller.cpp run/server_link.cpp io/own_streams.cpp io/peer.cpp)
target_link_libraries(ringfence_session PUBLIC ringfence_os nlohmann_json::nlohmann_json)
target_compile_definitions(ringfence_session PUBLIC JSON_NO_IO)
if(RINGFENCE_STATIC_SHIM AND NOT RINGFENCE_SANITIZE AND RINGFENCE_CAN_LINK_STATICALLY)
  target_link_options(ringfence_session INTERFACE -static -s)
endif()
add_executable(ringfence-client client/main.cpp)
ringfence_sources(sources bazel/*.cpp)
add_executable(ringfence-linux-sandbox ${sources})
foreach(client ringfence-client ringfence-linux-sandbox)
  target_link_libraries(${client} PRIVATE ringfence_session)
endforeach()

if(PROJECT_IS_TOP_LEVEL)
  add_subdirectory(packaging)
else()
  # A project that embeds the library builds the command only if it asks for it.
  set_target_properties(ringfence_tools ringfence_cli ringfence_session ringfence-client
    ringfence-linux-sandbox PROPERTIES EXCLUDE_FROM_ALL ON)
  if(RINGFENCE_INSTALL)
    install(TARGETS ringfence ${helper_programs} LIBRARY NAMELINK_SKIP)
  endif()
endif()
