ringfence_sources(sources *.cpp)
list(FILTER sources EXCLUDE REGEX "/main.cpp$")
add_library(ringfence_proxy STATIC ${sources})
target_include_directories(ringfence_proxy SYSTEM PRIVATE ${RINGFENCE_BOOST_INCLUDE})
target_link_libraries(ringfence_proxy
  PUBLIC ringfence_os ringfence_core Threads::Threads PkgConfig::RINGFENCE_OPENSSL
  PRIVATE PkgConfig::RINGFENCE_SECCOMP resolv)
if(RINGFENCE_FUZZ)
  target_compile_options(ringfence_proxy PRIVATE -fsanitize=fuzzer-no-link)
endif()
if(RINGFENCE_SANITIZE)
  target_compile_definitions(ringfence_proxy PRIVATE RINGFENCE_SANITIZED)
endif()

add_executable(ringfence-proxy main.cpp)
target_link_libraries(ringfence-proxy PRIVATE ringfence_proxy)
