# The part of the installation that depends on its prefix, which `cmake --install` may yet change.

set(prefix ${CMAKE_INSTALL_PREFIX})
set(staging ${described}/../staging)
file(REMOVE_RECURSE ${staging})

# Debian's zsh looks in one folder under /usr, and in another under any other prefix.
if(prefix STREQUAL /usr)
  file(INSTALL ${described}/_warren DESTINATION ${prefix}/share/zsh/vendor-completions)
else()
  file(INSTALL ${described}/_warren DESTINATION ${prefix}/share/zsh/site-functions)
endif()

file(MAKE_DIRECTORY ${staging})
foreach(section 1 5 8)
  file(GLOB pages RELATIVE ${described} ${described}/*.${section})
  foreach(page ${pages})
    execute_process(COMMAND gzip -9 --no-name --stdout ${described}/${page}
      OUTPUT_FILE ${staging}/${page}.gz COMMAND_ERROR_IS_FATAL ANY)
    file(INSTALL ${staging}/${page}.gz DESTINATION ${prefix}/share/man/man${section})
  endforeach()
endforeach()

set(PREFIX ${prefix})
foreach(kind privileged unprivileged)
  string(TOUPPER ${kind} name)
  file(READ ${source}/systemd/${kind}.conf lines)
  string(STRIP "${lines}" ${name})
endforeach()
file(GLOB units RELATIVE ${source}/systemd ${source}/systemd/*.service ${source}/systemd/*.target)
foreach(unit ${units})
  configure_file(${source}/systemd/${unit} ${staging}/${unit} @ONLY)
  file(INSTALL ${staging}/${unit} DESTINATION ${prefix}/lib/systemd/system)
endforeach()

# Settings that are already in /etc stay as they are. A prefix of one's own leaves /etc alone.
foreach(file ${described}/warren.conf ${source}/systemd/redis.conf)
  get_filename_component(name ${file} NAME)
  file(INSTALL ${file} DESTINATION ${prefix}/share/warren)
  if(prefix MATCHES "^/usr(/local)?$" AND NOT EXISTS "$ENV{DESTDIR}/etc/warren/${name}")
    file(INSTALL ${file} DESTINATION /etc/warren)
  endif()
endforeach()
