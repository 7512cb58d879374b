# Defines the target asmjit::asmjit: the system's static library, or else one built from source.

set(KTJIT_ASMJIT_REPOSITORY "https://github.com/asmjit/asmjit.git"
    CACHE STRING "Where to fetch asmjit from when the system has no usable copy")
# The commit that Debian 13 ships. Later ones rename the whole API.
set(asmjit_commit 1da9e4d957fc8c48d1eac68c76c1b139b3691a24)

find_path(ASMJIT_INCLUDE_DIR asmjit/x86.h)
find_library(ASMJIT_LIBRARY libasmjit.a)
if(ASMJIT_INCLUDE_DIR AND ASMJIT_LIBRARY)
  file(STRINGS "${ASMJIT_INCLUDE_DIR}/asmjit/core/codeholder.h" asmjit_usable REGEX " codeSize\\(")
endif()

if(asmjit_usable)
  add_library(asmjit::asmjit STATIC IMPORTED)
  set_target_properties(asmjit::asmjit PROPERTIES
    IMPORTED_LOCATION "${ASMJIT_LIBRARY}"
    INTERFACE_INCLUDE_DIRECTORIES "${ASMJIT_INCLUDE_DIR}"
    INTERFACE_COMPILE_DEFINITIONS ASMJIT_STATIC
    INTERFACE_LINK_LIBRARIES "pthread;rt")
  return()
endif()

# FetchContent cannot report a failure, and the remedy for one is to install the package.
set(asmjit_source "${PROJECT_BINARY_DIR}/asmjit-${asmjit_commit}")
if(NOT EXISTS "${asmjit_source}/CMakeLists.txt")
  message(STATUS "No usable asmjit is installed: fetching ${KTJIT_ASMJIT_REPOSITORY}")
  file(MAKE_DIRECTORY "${asmjit_source}")
  foreach(step "init" "fetch;--depth=1;${KTJIT_ASMJIT_REPOSITORY};${asmjit_commit}"
               "checkout;${asmjit_commit}")
    execute_process(COMMAND git --git-dir=.git --work-tree=. ${step}
                    WORKING_DIRECTORY "${asmjit_source}" TIMEOUT 300
                    RESULT_VARIABLE failure OUTPUT_QUIET ERROR_VARIABLE complaint)
    if(failure)
      missing(asmjit libasmjit-dev "Fetching it with git failed (${failure}): ${complaint}")
    endif()
  endforeach()
endif()

set(ASMJIT_STATIC ON)
set(ASMJIT_NO_FOREIGN ON)
set(ASMJIT_NO_INSTALL ON)
add_subdirectory("${asmjit_source}" asmjit EXCLUDE_FROM_ALL SYSTEM)
