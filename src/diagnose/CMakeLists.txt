eddy_component(diagnose USES http metrics task trace PACKAGES libdw libcrypto)

set(page ${CMAKE_CURRENT_SOURCE_DIR}/status.html)
set_source_files_properties(status_page.S PROPERTIES OBJECT_DEPENDS ${page}
                                                     COMPILE_DEFINITIONS STATUS_PAGE="${page}")

# Heap snapshots come from jemalloc. A sanitizer brings an allocator of its own.
if(NOT EDDY_SANITIZE)
    eddy_link_packages(eddy_diagnose jemalloc)
endif()
