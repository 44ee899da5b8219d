# libeddy, shared and static, made of the components' objects, and what `cmake --install` installs.
include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

get_target_property(components eddy INTERFACE_LINK_LIBRARIES)
list(FILTER components INCLUDE REGEX "^eddy_")
set(objects "")
set(dependencies "")
foreach(component ${components})
    list(APPEND objects $<TARGET_OBJECTS:${component}>)
    get_target_property(libraries ${component} LINK_LIBRARIES)
    list(APPEND dependencies ${libraries})
endforeach()
list(REMOVE_ITEM dependencies ${components})
list(REMOVE_DUPLICATES dependencies)

set(packages ${dependencies})
list(FILTER packages INCLUDE REGEX "^PkgConfig::")
list(TRANSFORM packages REPLACE "^PkgConfig::" "")
list(JOIN packages " " packages)
list(JOIN EDDY_CALLER_OPTIONS " " caller_options)

add_library(eddy_shared SHARED ${objects})
add_library(eddy_static STATIC ${objects})
foreach(library eddy_shared eddy_static)
    set_target_properties(${library} PROPERTIES OUTPUT_NAME eddy LINKER_LANGUAGE C)
    target_link_libraries(${library} PRIVATE ${dependencies})
    target_compile_options(${library} INTERFACE ${EDDY_CALLER_OPTIONS})
endforeach()

# Before 1.0, each minor version may change the interface.
set_target_properties(eddy_shared PROPERTIES EXPORT_NAME eddy VERSION ${PROJECT_VERSION}
                      SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})
set_target_properties(eddy_static PROPERTIES EXPORT_NAME static)
set(exports ${CMAKE_CURRENT_LIST_DIR}/exports.map)
set_target_properties(eddy_shared PROPERTIES LINK_DEPENDS ${exports})
target_link_options(eddy_shared PRIVATE LINKER:--no-undefined,--version-script=${exports})

# Heap snapshots need jemalloc to be the allocator, which it is only if the program itself links it.
set(allocator -Wl,--push-state,--no-as-needed,-ljemalloc,--pop-state)
target_link_libraries(eddy_shared INTERFACE ${allocator})

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/eddy)
file(RELATIVE_PATH prefix_from_pc ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_PREFIX})
configure_file(cmake/eddy.pc.in eddy.pc @ONLY)
configure_file(cmake/eddy-config.cmake.in eddy-config.cmake @ONLY)
write_basic_package_version_file(eddy-config-version.cmake COMPATIBILITY SameMinorVersion)

# Each component becomes a Debian package.
set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME development)
install(TARGETS eddy_shared eddy_static EXPORT eddy INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}
        LIBRARY COMPONENT library NAMELINK_COMPONENT development)
install(DIRECTORY include/eddy TYPE INCLUDE)
install(EXPORT eddy NAMESPACE eddy:: FILE eddy-targets.cmake DESTINATION ${package_folder})
install(FILES ${PROJECT_BINARY_DIR}/eddy-config.cmake ${PROJECT_BINARY_DIR}/eddy-config-version.cmake
        DESTINATION ${package_folder})
install(FILES ${PROJECT_BINARY_DIR}/eddy.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
install(TARGETS eddypool COMPONENT pooler)

add_subdirectory(packaging)
