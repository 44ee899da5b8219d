# A user's project. It finds an installed Eddy, or fetches one if EDDY_URL is given.
cmake_minimum_required(VERSION 3.25)
project(service C)

if(EDDY_URL)
    include(FetchContent)
    FetchContent_Declare(eddy GIT_REPOSITORY ${EDDY_URL} GIT_TAG ${EDDY_TAG})
    FetchContent_MakeAvailable(eddy)
else()
    find_package(eddy 0.1 REQUIRED)
    add_executable(static_service service.c)
    target_link_libraries(static_service PRIVATE eddy::static)
endif()

add_executable(service service.c)
target_link_libraries(service PRIVATE eddy::eddy)
