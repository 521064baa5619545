find_package(benchmark REQUIRED)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bench)

ringfence_sources(sources *.cpp)
add_executable(ringfence_bench ${sources})
target_link_libraries(ringfence_bench PRIVATE ringfence_tools ringfence_loop benchmark::benchmark
  fmt::fmt-header-only)
target_compile_definitions(ringfence_bench PRIVATE RINGFENCE_BIN="${PROJECT_BINARY_DIR}/bin"
  RINGFENCE_PYTHON="${PROJECT_SOURCE_DIR}/tools/python")
add_dependencies(ringfence_bench ringfence_cli ringfence-client ringfence-linux-sandbox
  ringfence-shim ringfence-proxy)
