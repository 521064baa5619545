if(RINGFENCE_FUZZ)
  add_executable(fuzz_parsers fuzz/fuzz_parsers.cpp)
  target_compile_options(fuzz_parsers PRIVATE -fsanitize=fuzzer)
  target_link_options(fuzz_parsers PRIVATE -fsanitize=fuzzer)
  target_link_libraries(fuzz_parsers PRIVATE ringfence_tools ringfence_loop ringfence_proxy)
else()
  # Compiled and linted in every build, so that it cannot rot.
  add_library(fuzz_parsers OBJECT fuzz/fuzz_parsers.cpp)
endif()

find_package(GTest REQUIRED)
include(GoogleTest)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)

ringfence_sources(sources core/*/*.cpp shim/*/*.cpp tools/*/*.cpp)
# These have a fake supervisor, from tools/fake, in place of the real one.
add_executable(unit_tests ${sources})
target_link_libraries(unit_tests PRIVATE ringfence_tools ringfence_shim ringfence_proxy GTest::gtest_main)

ringfence_sources(sources uring/*/*.cpp)
add_executable(library_tests ${sources})
target_link_libraries(library_tests PRIVATE ringfence_loop GTest::gtest_main)
target_compile_definitions(library_tests PRIVATE RINGFENCE_TEST_SHIM="$<TARGET_FILE:ringfence-shim>")
add_dependencies(library_tests ringfence-shim)
foreach(tests unit_tests library_tests)
  gtest_discover_tests(${tests} DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60 NO_PRETTY_VALUES
                       TEST_PREFIX ${tests}. PROPERTIES TIMEOUT 300)
endforeach()

add_executable(embedder helpers/embedder.cpp)
target_link_libraries(embedder PRIVATE ringfence_loop)
add_executable(inject helpers/inject.cpp)
target_link_libraries(inject PRIVATE ringfence_os PkgConfig::RINGFENCE_SECCOMP)
add_executable(restrict helpers/restrict.cpp)
target_link_libraries(restrict PRIVATE PkgConfig::RINGFENCE_SECCOMP)
add_executable(probe helpers/probe.cpp)
# It runs under the limits being tested, which a sanitizer's own needs would upset.
target_compile_options(probe PRIVATE -fno-sanitize=all)
target_link_options(probe PRIVATE -fno-sanitize=all)
