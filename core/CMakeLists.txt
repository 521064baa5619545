# What the shim needs. It uses no shared library.
ringfence_sources(base support/*.cpp egress/*.cpp view/*.cpp policy/*.cpp wire/*.cpp
  job/state.cpp record/features.cpp record/output_comparison.cpp)
list(FILTER base EXCLUDE REGEX "/(json_reader|timestamp).cpp$")
add_library(ringfence_base STATIC ${base})
target_include_directories(ringfence_base SYSTEM PRIVATE ${RINGFENCE_XXHASH_INCLUDE})

ringfence_sources(os os/*.cpp)
add_library(ringfence_os STATIC ${os})
target_link_libraries(ringfence_os PUBLIC ringfence_base)

ringfence_sources(rest */*.cpp)
list(REMOVE_ITEM rest ${base} ${os})
add_library(ringfence_core STATIC ${rest})
target_link_libraries(ringfence_core PUBLIC ringfence_base PRIVATE simdjson::simdjson fmt::fmt-header-only)

if(RINGFENCE_FUZZ)
  target_compile_options(ringfence_base PRIVATE -fsanitize=fuzzer-no-link)
  target_compile_options(ringfence_core PRIVATE -fsanitize=fuzzer-no-link)
endif()
