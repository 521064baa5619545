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

ringfence_sources(sources */*.cpp)
list(FILTER sources EXCLUDE REGEX "/(examples/[^/]*|cli/main.cpp)$")
add_library(ringfence_tools STATIC ${sources})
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
