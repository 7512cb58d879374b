# Defines the target mimalloc.

find_path(MIMALLOC_INCLUDE_DIR mimalloc.h PATH_SUFFIXES mimalloc)
find_library(MIMALLOC_LIBRARY mimalloc)
if(NOT MIMALLOC_INCLUDE_DIR OR NOT MIMALLOC_LIBRARY)
  missing(mimalloc libmimalloc-dev)
endif()

add_library(mimalloc INTERFACE)
target_include_directories(mimalloc SYSTEM INTERFACE "${MIMALLOC_INCLUDE_DIR}")
# The library exports `operator new` and `malloc`, and the first library that defines a symbol wins.
# Other extensions share the C++ allocator, so the standard libraries must come first.
target_link_libraries(mimalloc INTERFACE
  "-Wl,--push-state,--no-as-needed,${CXX_LIBRARY},-lc,--pop-state" "${MIMALLOC_LIBRARY}")
