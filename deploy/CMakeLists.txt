# ---- Recipes ----

# The programs look for the stock templates' recipes in ../share/warren, seen from their own folder.

set(share ${CMAKE_BINARY_DIR}/share/warren)
file(GLOB_RECURSE recipe_files CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} templates/*)
foreach(file ${recipe_files})
  configure_file(${file} ${share}/${file} COPYONLY)
endforeach()

# ---- What is made of the tables of commands and settings ----

set(daemons warren-broker warren-egress warren-gateway warren-worker)
set(described ${CMAKE_CURRENT_BINARY_DIR}/described)
add_custom_command(OUTPUT ${described}/warren.conf
  COMMAND warren-describe ${described} ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}
    ${CMAKE_CURRENT_SOURCE_DIR}/one-host.conf
  DEPENDS warren-describe ${daemons} one-host.conf
  COMMENT "Writing the manual pages, the completions and the settings file")

# Everything that is installed, without the tests.
set(programs warren warren-guest ${daemons})
set(helpers warren-launcher warren-netns warren-preload warren-service)
add_custom_target(installable ALL DEPENDS ${described}/warren.conf)
add_dependencies(installable ${programs} ${helpers})

# ---- Installing ----

# The programs find each other from their own place, so these three folders have fixed names.
install(TARGETS ${programs} DESTINATION bin)
install(TARGETS ${helpers} DESTINATION lib/warren)
install(DIRECTORY templates DESTINATION share/warren USE_SOURCE_PERMISSIONS)

install(FILES ${described}/warren.bash DESTINATION share/bash-completion/completions RENAME warren)
install(FILES ${described}/warren.fish DESTINATION share/fish/vendor_completions.d)
install(DIRECTORY ${CMAKE_SOURCE_DIR}/docs DESTINATION share/doc/warren)
install(FILES ${CMAKE_SOURCE_DIR}/README.md DESTINATION share/doc/warren)
install(FILES ${CMAKE_SOURCE_DIR}/LICENSE DESTINATION share/doc/warren RENAME copyright)
# The gateway embeds xterm.js.
install(FILES /usr/share/doc/node-xterm/copyright DESTINATION share/doc/warren
  RENAME copyright.xterm OPTIONAL)
install(FILES systemd/warren.sysusers DESTINATION lib/sysusers.d RENAME warren.conf)
install(FILES systemd/warren.tmpfiles DESTINATION lib/tmpfiles.d RENAME warren.conf)
install(CODE "set(source \"${CMAKE_CURRENT_SOURCE_DIR}\")\nset(described \"${described}\")")
install(SCRIPT install.cmake)

include(debian/package.cmake)
