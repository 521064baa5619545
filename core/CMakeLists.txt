# What the shim needs. It uses no shared library.
add_library(ringfence_protocol STATIC
  protocol.cpp support/hash_set.cpp support/json_writer.cpp support/text.cpp)
target_include_directories(ringfence_protocol SYSTEM PRIVATE ${RINGFENCE_XXHASH_INCLUDE})

add_library(ringfence_core STATIC
  admission.cpp capture.cpp deadline_heap.cpp event_queue.cpp frames.cpp job.cpp job_keys.cpp
  job_state.cpp launch_plan.cpp live_job.cpp names.cpp options_json.cpp record.cpp units.cpp
  support/json_reader.cpp support/timestamp.cpp)
target_link_libraries(ringfence_core PUBLIC ringfence_protocol PRIVATE simdjson::simdjson fmt::fmt)

if(RINGFENCE_FUZZ)
  
  target_compile_options(ringfence_core PRIVATE -fsanitize=fuzzer-no-link)
endif()
