file(GLOB sources CONFIGURE_DEPENDS */*.c)
add_library(eddypool_core STATIC ${sources})
target_include_directories(eddypool_core PUBLIC . ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(eddypool_core PUBLIC eddy::eddy)
eddy_link_packages(eddypool_core libcrypto)

# An option, and a macro of the same name, that is on at first if the packages are installed.
function(eddypool_feature name description)
    pkg_check_modules(${name}_PACKAGES QUIET ${ARGN})
    option(${name} ${description} ${${name}_PACKAGES_FOUND})
    if(${name})
        target_compile_definitions(eddypool_core PRIVATE ${name})
        eddy_link_packages(eddypool_core ${ARGN})
    endif()
endfunction()

eddypool_feature(EDDYPOOL_PAM "Check passwords with PAM" pam)
eddypool_feature(EDDYPOOL_LDAP "Check passwords with LDAP" ldap lber)
eddypool_feature(EDDYPOOL_SYSTEMD "Notify systemd and take its sockets" libsystemd)

add_executable(eddypool main.c)
target_link_libraries(eddypool PRIVATE eddypool_core)
