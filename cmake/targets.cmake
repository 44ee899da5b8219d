find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)

# For all code that runs on a fiber, users' too: its guard page must be touched, and profiles walk
# frame pointers.
set(EDDY_CALLER_OPTIONS -fstack-clash-protection -fno-omit-frame-pointer)

# All components, for programs. They are static archives, so a program keeps only what it calls.
add_library(eddy INTERFACE)
add_library(eddy::eddy ALIAS eddy)

# Adds each folder under `parent` that has a CMakeLists.txt.
function(eddy_add_folders parent)
    file(GLOB lists CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/${parent}/*/CMakeLists.txt)
    foreach(list ${lists})
        cmake_path(GET list PARENT_PATH folder)
        add_subdirectory(${folder})
    endforeach()
endfunction()

# Links `target` to each of the pkg-config packages that follow.
function(eddy_link_packages target)
    foreach(package ${ARGN})
        pkg_check_modules(${package} REQUIRED QUIET IMPORTED_TARGET GLOBAL ${package})
        target_link_libraries(${target} PRIVATE PkgConfig::${package})
    endforeach()
endfunction()

# eddy_component(NAME [USES component...] [PACKAGES package...])
# Builds the sources under the current folder as the archive eddy_NAME.
function(eddy_component name)
    cmake_parse_arguments(arg "" "" "USES;PACKAGES" ${ARGN})
    file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c *.S)
    list(TRANSFORM arg_USES PREPEND eddy_)
    add_library(eddy_${name} STATIC ${sources})
    target_include_directories(eddy_${name} PUBLIC ${PROJECT_SOURCE_DIR}/include
                                            PRIVATE ${PROJECT_SOURCE_DIR}/src)
    target_compile_options(eddy_${name} PUBLIC ${EDDY_CALLER_OPTIONS})
    target_link_libraries(eddy_${name} PUBLIC ${arg_USES} Threads::Threads m)
    eddy_link_packages(eddy_${name} ${arg_PACKAGES})
    target_link_libraries(eddy INTERFACE eddy_${name})
endfunction()
