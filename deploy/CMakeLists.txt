# The programs look for the stock templates' recipes in ../share/warren, seen from their own folder.

set(share ${CMAKE_BINARY_DIR}/share/warren)
file(GLOB_RECURSE recipe_files CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} templates/*)
foreach(file ${recipe_files})
  configure_file(${file} ${share}/${file} COPYONLY)
endforeach()
