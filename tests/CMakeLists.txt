find_package(PkgConfig REQUIRED)
pkg_check_modules(TestLibraries REQUIRED IMPORTED_TARGET libhwy)

add_library(ckptview_test_support STATIC)
ckptview_add_folders(ckptview_test_support support)
target_link_libraries(ckptview_test_support PUBLIC ckptview_core Qt6::Test)
target_compile_definitions(ckptview_test_support PUBLIC CKPTVIEW_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
# Test code gains nothing from optimisation, and builds in half the time without it.
target_compile_options(ckptview_test_support PUBLIC -O0)

# One program for a folder of test classes, and one ctest test for each class.
function(ckptview_add_tests folder)
    set(program ${folder}-tests)
    file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.cpp)
    set(launcher ${CMAKE_CROSSCOMPILING_EMULATOR})
    set(seconds 600)
    if(launcher)
        # Wine is slow to open a file.
        set(seconds 1800)
    endif()
    if(CKPTVIEW_SANITIZE STREQUAL "thread")
        # The classes in which threads share state. They must not use QProcess, which upsets the sanitizer.
        list(FILTER sources INCLUDE REGEX "/(main|(convert|diff|host|remote|run|scan|shortage)_test)\\.cpp$")
        set(launcher ${CMAKE_CURRENT_SOURCE_DIR}/start_under_tsan)
    endif()
    add_executable(${program} ${sources})
    set_target_properties(${program} PROPERTIES AUTOMOC ON UNITY_BUILD_BATCH_SIZE 8)
    target_link_libraries(${program} PRIVATE ckptview_test_support ${ARGN})
    foreach(source IN LISTS sources)
        file(STRINGS ${source} line REGEX "^CKPTVIEW_TEST\\(")
        if(line MATCHES "\\((.*)\\)")
            add_test(NAME ${folder}.${CMAKE_MATCH_1}
                COMMAND ${launcher} $<TARGET_FILE:${program}> ${CMAKE_MATCH_1})
            set_tests_properties(${folder}.${CMAKE_MATCH_1} PROPERTIES TIMEOUT ${seconds} ENVIRONMENT
                "QT_QPA_PLATFORM=offscreen;no_proxy=*;XDG_CACHE_HOME=${CMAKE_CURRENT_BINARY_DIR}/cache")
            if(folder STREQUAL "ui")
                # Qt and fontconfig keep their caches until exit.
                set_property(TEST ui.${CMAKE_MATCH_1} APPEND PROPERTY ENVIRONMENT ASAN_OPTIONS=detect_leaks=0)
            endif()
        endif()
    endforeach()
endfunction()

ckptview_add_tests(core PkgConfig::TestLibraries Qt6::Network)

find_program(CKPTVIEW_PYTHON3 python3)
if(CKPTVIEW_PYTHON3 AND NOT CKPTVIEW_SANITIZE STREQUAL "thread" AND NOT WIN32)
    foreach(name remote ssh)
        add_test(NAME ${name} COMMAND ${CKPTVIEW_PYTHON3} -B ${CMAKE_CURRENT_SOURCE_DIR}/remote/test_${name}.py)
        set_tests_properties(${name} PROPERTIES TIMEOUT 600
            ENVIRONMENT "CKPTVIEW_CLI=$<TARGET_FILE:ckptview-cli>;no_proxy=*")
    endforeach()
endif()

if(CKPTVIEW_WINDOW)
    ckptview_add_tests(ui ckptview_ui)
    add_executable(stall-bench bench/stall_bench.cpp)
    target_link_libraries(stall-bench PRIVATE ckptview_ui)
endif()
