# The .deb. It fits the release of Debian that it is built on, whose libraries it names.

# What scripts/packages lists for running from a checkout, the package needs too.
set(list ${CMAKE_SOURCE_DIR}/scripts/packages)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${list})
file(STRINGS ${list} needs REGEX "^run ")
list(TRANSFORM needs REPLACE "^run " "")
list(APPEND needs ca-certificates init-system-helpers
  "systemd | systemd-standalone-sysusers" "systemd | systemd-standalone-tmpfiles")
list(JOIN needs ", " CPACK_DEBIAN_PACKAGE_DEPENDS)

set(CPACK_GENERATOR DEB)
set(CPACK_SET_DESTDIR ON)
set(CPACK_INSTALL_PREFIX /usr)
set(CPACK_STRIP_FILES ON)
set(CPACK_INSTALL_DEFAULT_DIRECTORY_PERMISSIONS
  OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)
set(CPACK_PACKAGE_CONTACT "The Warren project")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "microVM sandboxes for AI agents")
set(CPACK_PACKAGE_DESCRIPTION "Warren gives each task its own Linux microVM, on one machine or a
fleet of KVM hosts. This package has the command line, every daemon, and
their systemd units.")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION admin)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS systemd-sysv)
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "bash-completion, man-db")
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
foreach(file conffiles postinst postrm prerm)
  list(APPEND CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA ${CMAKE_CURRENT_LIST_DIR}/${file})
endforeach()
include(CPack)
