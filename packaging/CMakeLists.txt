# Manual pages, and the Debian packages that the target `package` builds.

find_program(LOWDOWN lowdown)
if(NOT LOWDOWN)
    message(STATUS "lowdown is missing, so there are no manual pages and no packages")
    return()
endif()

# Makes the manual page NAME.SECTION of docs/SOURCE, so that the two cannot differ.
function(eddy_manual name section source component summary)
    set(page ${name}.${section}.gz)
    set(source ${PROJECT_SOURCE_DIR}/docs/${source})
    set(script ${CMAKE_CURRENT_SOURCE_DIR}/manual-page)
    add_custom_command(OUTPUT ${page} DEPENDS ${source} ${script} VERBATIM
                       COMMAND ${script} ${source} ${name} ${section} ${summary} ${PROJECT_VERSION})
    target_sources(manuals PRIVATE ${page})
    install(FILES ${CMAKE_CURRENT_BINARY_DIR}/${page}
            DESTINATION ${CMAKE_INSTALL_MANDIR}/man${section} COMPONENT ${component})
endfunction()

add_custom_target(manuals ALL)
eddy_manual(eddypool 1 eddypool.md pooler "connection pooler for PostgreSQL")
eddy_manual(eddypool.ini 5 settings.md pooler "settings of eddypool")
eddy_manual(eddypool-console 7 console.md pooler "commands of eddypool's console")
eddy_manual(eddy 3 api.md development "runtime for network services in front of PostgreSQL")

# For the package alone: `cmake --install` must write nothing outside its prefix.
set(system COMPONENT system EXCLUDE_FROM_ALL)
install(FILES eddypool.ini userlist.txt DESTINATION /etc/eddypool ${system})
install(FILES eddypool.service DESTINATION lib/systemd/system ${system})

# Gives a component its package's name, the licence and, if `manual` is true, the manual.
function(eddy_package component name manual description)
    set(folder DESTINATION ${CMAKE_INSTALL_DATAROOTDIR}/doc/${name} COMPONENT ${component})
    install(FILES ${PROJECT_SOURCE_DIR}/LICENSE RENAME copyright ${folder})
    if(manual)
        install(DIRECTORY ${PROJECT_SOURCE_DIR}/docs ${folder})
        file(GLOB pages CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/*.md)
        install(FILES ${pages} ${folder})
    endif()
    string(TOUPPER ${component} key)
    set(CPACK_DEBIAN_${key}_PACKAGE_NAME ${name} PARENT_SCOPE)
    set(CPACK_DEBIAN_${key}_DESCRIPTION ${description} PARENT_SCOPE)
endfunction()

get_target_property(abi eddy_shared SOVERSION)
eddy_package(pooler eddypool YES "A threaded connection pooler that runs from a pgbouncer.ini.")
eddy_package(library libeddy${abi} NO "The shared library.")
eddy_package(development libeddy-dev YES "Headers, the static library and the manual.")

set(CPACK_GENERATOR DEB)
set(CPACK_SOURCE_GENERATOR "")
set(CPACK_VERBATIM_VARIABLES ON)
set(CPACK_PACKAGE_CONTACT "The Eddy authors")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "Eddy, for network services in front of PostgreSQL")
set(CPACK_STRIP_FILES OFF) # profiles and crash reports take their names and lines from the program
set(CPACK_INSTALL_DEFAULT_DIRECTORY_PERMISSIONS
    OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)

set(CPACK_DEB_COMPONENT_INSTALL ON)
set(CPACK_COMPONENT_POOLER_GROUP pooler)
set(CPACK_COMPONENT_SYSTEM_GROUP pooler)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)

set(CPACK_DEBIAN_POOLER_PACKAGE_SECTION database)
set(CPACK_DEBIAN_POOLER_PACKAGE_DEPENDS adduser)
file(GLOB CPACK_DEBIAN_POOLER_PACKAGE_CONTROL_EXTRA CONFIGURE_DEPENDS debian/*)

set(CPACK_DEBIAN_LIBRARY_PACKAGE_SECTION libs)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS_POLICY ">=")

set(CPACK_DEBIAN_DEVELOPMENT_PACKAGE_SECTION libdevel)
string(JOIN ", " CPACK_DEBIAN_DEVELOPMENT_PACKAGE_DEPENDS "libeddy${abi} (= ${PROJECT_VERSION})"
       libc-ares-dev libcrypt-dev libcurl4-openssl-dev libdw-dev libhiredis-dev libidn-dev
       libjansson-dev libjemalloc-dev libssl-dev liburing-dev libxxhash-dev pkg-config zlib1g-dev)

include(CPack)
