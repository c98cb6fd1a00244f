# One program holds every target, and `run` chooses among them.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(ckptview-fuzz ${sources} ../support/exercise.cpp)
target_link_libraries(ckptview-fuzz PRIVATE ckptview_core)
target_link_options(ckptview-fuzz PRIVATE -fsanitize=fuzzer)
target_compile_definitions(ckptview-fuzz PRIVATE CKPTVIEW_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
