include(CMakePackageConfigHelpers)

install(TARGETS ringfence_cli ringfence-client ringfence-linux-sandbox ${helper_programs})
install(TARGETS ringfence EXPORT ringfence-targets)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/core/include/ringfence TYPE INCLUDE)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/docs ${PROJECT_SOURCE_DIR}/tools/examples TYPE DOC
        USE_SOURCE_PERMISSIONS PATTERN __pycache__ EXCLUDE)
install(FILES ${PROJECT_SOURCE_DIR}/README.md TYPE DOC)
install(FILES apparmor/ringfence DESTINATION ${CMAKE_INSTALL_DATADIR}/ringfence/apparmor)

# At install time, since the prefix may be chosen then.
install(CODE "
  set(bindir \"${CMAKE_INSTALL_BINDIR}\")
  cmake_path(ABSOLUTE_PATH bindir BASE_DIRECTORY \"\${CMAKE_INSTALL_PREFIX}\")
  configure_file(\"${CMAKE_CURRENT_SOURCE_DIR}/systemd/ringfence.service.in\"
                 \"${CMAKE_CURRENT_BINARY_DIR}/ringfence.service\" @ONLY)")
install(FILES systemd/ringfence.socket ${CMAKE_CURRENT_BINARY_DIR}/ringfence.service
        DESTINATION lib/systemd/user)

set(package_directory ${CMAKE_INSTALL_LIBDIR}/cmake/ringfence)
install(EXPORT ringfence-targets NAMESPACE ringfence:: FILE ringfence-config.cmake
        DESTINATION ${package_directory})
write_basic_package_version_file(ringfence-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/ringfence-config-version.cmake DESTINATION ${package_directory})

file(RELATIVE_PATH pc_to_include ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(ringfence.pc.in ringfence.pc @ONLY)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/ringfence.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)

# The command writes these from the same tables as its --help.
function(generate name destination installed_name)
  add_custom_command(OUTPUT ${name} COMMAND ringfence_cli __generate ${name} > ${name}
                     DEPENDS ringfence_cli)
  install(FILES ${CMAKE_CURRENT_BINARY_DIR}/${name} DESTINATION ${destination} RENAME ${installed_name})
  set(generated ${generated} ${name} PARENT_SCOPE)
endfunction()
foreach(page "" -run -batch -serve -ctl -bench -report -merge -slurm -layer -doctor)
  generate(ringfence${page}.1 ${CMAKE_INSTALL_MANDIR}/man1 ringfence${page}.1)
endforeach()
generate(bash ${CMAKE_INSTALL_DATADIR}/bash-completion/completions ringfence)
generate(zsh ${CMAKE_INSTALL_DATADIR}/zsh/vendor-completions _ringfence)
generate(fish ${CMAKE_INSTALL_DATADIR}/fish/vendor_completions.d ringfence.fish)
add_custom_target(ringfence_manuals ALL DEPENDS ${generated})
install(FILES ringfence-client.1 ringfence-linux-sandbox.1 ringfence-shim.1 ringfence-proxy.1
        DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)

set(CPACK_GENERATOR DEB)
set(CPACK_STRIP_FILES ON)
set(CPACK_PACKAGE_CONTACT "The Ringfence maintainers")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION utils)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
set(CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA ${CMAKE_CURRENT_SOURCE_DIR}/debian/triggers)
include(CPack)
