# What the shim needs. It uses no shared library.
add_library(ringfence_protocol STATIC
  wire/protocol.cpp support/hash_set.cpp support/json_writer.cpp support/text.cpp)
target_include_directories(ringfence_protocol SYSTEM PRIVATE ${RINGFENCE_XXHASH_INCLUDE})

add_library(ringfence_core STATIC
  schedule/admission.cpp record/capture.cpp schedule/deadline_heap.cpp record/event_queue.cpp wire/frames.cpp job/job.cpp job/parse.cpp
  job/state.cpp job/launch_plan.cpp job/live_job.cpp record/names.cpp job/options_json.cpp record/record.cpp job/units.cpp
  support/json_reader.cpp support/timestamp.cpp)
target_link_libraries(ringfence_core PUBLIC ringfence_protocol PRIVATE simdjson::simdjson fmt::fmt)

if(RINGFENCE_FUZZ)
  
  target_compile_options(ringfence_core PRIVATE -fsanitize=fuzzer-no-link)
endif()
