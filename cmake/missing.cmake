# Stops the build and names the package that provides `what`. The indented line is not re-wrapped.
function(missing what package)
  message(FATAL_ERROR "ktjit needs ${what}. On Debian or Ubuntu:\n"
                      "  sudo apt-get install ${package}\n" ${ARGN})
endfunction()
