# tests/FOLDER/NAME_test.c is a cmocka program that CTest runs as FOLDER_NAME_test.
# tests/FOLDER/NAME_fixture.c is a program, bin/FOLDER_NAME_fixture, that pytest drives.
file(GLOB sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} */*_test.c */*_fixture.c)
foreach(source ${sources})
    string(REGEX REPLACE "(.*)/(.*)\\.c" "\\1_\\2" name ${source})
    add_executable(${name} ${source})
    target_include_directories(${name} PRIVATE ${PROJECT_SOURCE_DIR}/src .)
    target_link_libraries(${name} PRIVATE eddy::eddy)
    eddy_link_packages(${name} cmocka)
    if(name MATCHES "_test$")
        add_test(NAME ${name} COMMAND ${name})
        set_tests_properties(${name} PROPERTIES TIMEOUT 120)
    endif()
endforeach()
