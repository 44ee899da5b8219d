cmake_minimum_required(VERSION 3.25)
project(eddy VERSION 0.1.0 LANGUAGES C ASM)

option(EDDY_TESTS "Build the tests, examples and benchmarks" ${PROJECT_IS_TOP_LEVEL})
set(EDDY_SANITIZE "" CACHE STRING "Value for -fsanitize=, such as address,undefined")

include(cmake/compiler.cmake)
include(cmake/targets.cmake)

eddy_add_folders(src)
eddy_add_folders(apps)

if(EDDY_TESTS)
    enable_testing()
    foreach(folder examples tests bench)
        if(EXISTS ${PROJECT_SOURCE_DIR}/${folder}/CMakeLists.txt)
            add_subdirectory(${folder})
        endif()
    endforeach()
endif()
