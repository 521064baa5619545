find_path(RINGFENCE_BOOST_INCLUDE boost/math/distributions/students_t.hpp)
if(NOT RINGFENCE_BOOST_INCLUDE)
  message(FATAL_ERROR "Boost.Math is missing. Run ${CMAKE_CURRENT_SOURCE_DIR}/scripts/install-packages")
endif()

set(asset_files page.css charts.js batch.js benchmark.js)
set(asset_names kPageCss kChartsJs kBatchJs kBenchmarkJs)
set(assets "")
foreach(file name IN ZIP_LISTS asset_files asset_names)
  file(READ report/assets/${file} text)
  string(APPEND assets "constexpr std::string_view ${name} = R\"asset(${text})asset\";\n")
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS report/assets/${file})
endforeach()
file(CONFIGURE OUTPUT page_assets.inc CONTENT "@assets@" @ONLY)

add_library(ringfence_tools STATIC
  batch/collator.cpp batch/jobserver.cpp results/journal.cpp batch/outputs.cpp batch/runner.cpp
  batch/settings.cpp batch/tally.cpp
  cli/arguments.cpp cli/console.cpp cli/help.cpp cli/hints.cpp pipeline/printer.cpp cli/sandbox_flags.cpp
  cli/signals.cpp pipeline/spill.cpp cli/subprocess.cpp
  batch/batch_command.cpp measure/bench_command.cpp cli/doctor_command.cpp results/merge_command.cpp report/report_command.cpp
  cli/run_command.cpp serve/serve_command.cpp slurm/slurm_command.cpp
  input/batch_input.cpp input/items.cpp input/job_file.cpp input/job_template.cpp
  input/json_splitter.cpp input/line_reader.cpp input/numbering.cpp input/pattern.cpp
  results/record_file.cpp input/shell_pattern.cpp
  measure/baseline.cpp measure/harness.cpp measure/plan.cpp measure/presentation.cpp
  measure/statistics.cpp
  report/escapes.cpp report/exports.cpp results/merger.cpp report/page.cpp report/results.cpp
  report/terminal.cpp
  slurm/array_watch.cpp slurm/cluster.cpp slurm/run_folder.cpp)
target_include_directories(ringfence_tools SYSTEM PRIVATE
  ${CMAKE_CURRENT_BINARY_DIR} ${RINGFENCE_BOOST_INCLUDE})
target_link_libraries(ringfence_tools PUBLIC ringfence_loop PRIVATE fmt::fmt)

add_executable(ringfence_cli cli/main.cpp)
set_target_properties(ringfence_cli PROPERTIES OUTPUT_NAME ringfence)
target_link_libraries(ringfence_cli PRIVATE ringfence_tools)

if(PROJECT_IS_TOP_LEVEL)
  add_subdirectory(packaging)
else()
  # A project that embeds the library builds the command only if it asks for it.
  set_target_properties(ringfence_tools ringfence_cli PROPERTIES EXCLUDE_FROM_ALL ON)
endif()
